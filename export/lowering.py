"""Turn a bundle of float graphs into one for a kind of hardware, proving each rewrite on the family's real inputs."""

import shutil
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import onnx_ir as ir

from voxkiln.convert.graphs import load
from voxkiln.export.finalising import INHERITED
from voxkiln.runtime.bundle.graph_spec import GraphSpec
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.bundle.probes import Tensors
from voxkiln.runtime.console import progress
from voxkiln.runtime.engines import family_of
from voxkiln.runtime.errors import CheckFailed
from voxkiln.runtime.speaker import Speaker
from voxkiln.runtime.verification.checks import Check, failed, write_checks

# The rewrites only reorder sums, but a trained decoder magnifies rounding.
REWRITE_SNR_DB = 80.0
# This many are enough to prove a rewrite on. Calibration takes more.
SAMPLED_UTTERANCES = 4


@dataclass(frozen=True)
class FloatGraph:
    spec: GraphSpec
    model: ir.Model
    # Inputs from real use. A host graph has none.
    samples: Sequence[Tensors]
    sample_rate: int

    def sample(self, frames: int) -> Tensors:
        """The samples one after another, cut or repeated to that length."""
        name = self.spec.frames_input or ""
        joined = np.concatenate([sample[name] for sample in self.samples], axis=-1)
        return {**self.samples[0], name: joined.take(range(frames), axis=-1, mode="wrap")}


class Lowering(ABC):
    """What one back end does to each graph."""

    format: ClassVar[str]

    @property
    @abstractmethod
    def precision(self) -> str: ...

    @property
    def details(self) -> dict[str, Any]:
        """What the manifest's details gain, once every graph is lowered."""
        return {}

    def accept(self, spec: GraphSpec) -> None:  # noqa: B027
        """Raise InputError, with the reason, for a graph that this back end cannot take."""

    @abstractmethod
    def lower(self, graph: FloatGraph, out: Path) -> Iterator[Check]:
        """Replace the graph's file in `out`, if it has to change."""

    def finish(self, lowered: Bundle) -> None:  # noqa: B027
        """Add the files that can only be made by running the lowered graphs."""


def lower(lowering: Lowering, source: Bundle, out: Path) -> Bundle:
    """Writes a bundle, and beside its files the checks that were made on the way."""
    specs = family_of(source).graph_specs(source)
    for spec in specs:
        lowering.accept(spec)
    inputs = recorded_inputs(source, SAMPLED_UTTERANCES, "recording inputs")
    # These are copies and not links, so that a back end is free to write into any of them.
    shutil.copytree(source.folder, out, ignore=shutil.ignore_patterns(INHERITED), dirs_exist_ok=True)
    checks: list[Check] = []
    for spec in specs:
        model = load(source.file(spec.file))
        checks += lowering.lower(FloatGraph(spec, model, inputs.get(spec.file, ()), source.manifest.sample_rate), out)
    if faults := failed(checks):
        raise CheckFailed(f"{faults[0].name} is at {faults[0].value}, not {faults[0].limit}: {faults[0].reason}.")
    details = source.manifest.details | lowering.details
    lowered = Bundle(out, source.manifest).resealed(
        format=lowering.format, precision=lowering.precision, details=details
    )
    lowering.finish(lowered)
    lowered = lowered.resealed()
    write_checks(out, checks)
    return lowered


def recorded_inputs(
    bundle: Bundle, utterances: int, label: str, *, every_voice: bool = False
) -> dict[str, list[Tensors]]:
    """What each device graph is fed while the family speaks its sample speech, by the graph's file."""
    inputs: dict[str, list[Tensors]] = {}
    with Speaker(bundle) as speaker:
        speaker.engine.placement.recorded = inputs
        utterances = max(utterances, len(speaker.voices)) if every_voice else utterances
        speech = family_of(bundle).verifier(bundle).sample_speech(speaker.engine, utterances)
        deque(progress(speech, label, utterances), 0)
    return inputs
