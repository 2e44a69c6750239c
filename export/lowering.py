"""From a bundle of float graphs to one for a kind of hardware. The family's engine supplies real inputs."""

import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import onnx_ir as ir

from voxkiln.convert.graphs import load
from voxkiln.runtime.bundle.graph_spec import GraphSpec
from voxkiln.runtime.bundle.manifest import Bundle, Manifest
from voxkiln.runtime.bundle.probes import Tensors
from voxkiln.runtime.console import progress
from voxkiln.runtime.engines import Lowerable
from voxkiln.runtime.errors import CheckFailed, InputError
from voxkiln.runtime.options import Options
from voxkiln.runtime.speaker import Speaker
from voxkiln.runtime.verification.checks import CHECKS, Check, failed, write_checks
from voxkiln.runtime.verification.limits import SIMULATED

# The rewrites only reorder sums, but a trained decoder magnifies rounding.
REWRITE_SNR_DB = 80.0
# Enough to prove a rewrite on. Calibration takes more.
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


class Backend(ABC):
    format: ClassVar[str]

    @property
    @abstractmethod
    def precision(self) -> str: ...

    @property
    def details(self) -> dict[str, Any]:
        """What the manifest gains, once every graph is lowered."""
        return {}

    def accept(self, spec: GraphSpec) -> None:  # noqa: B027
        """Raise InputError, with the reason, for a graph that it cannot lower."""

    @abstractmethod
    def lower(self, graph: FloatGraph, out: Path) -> Iterator[Check]:
        """Replace the graph's file in `out`, if it has to change."""

    def finish(self, lowered: Bundle) -> None:  # noqa: B027
        """Add the files that can only be made by running the lowered graphs."""


def lower(backend: Backend, source: Bundle, out: Path) -> Bundle:
    """Writes a bundle, and beside its files the checks that were made on the way."""
    with Speaker(source) as speaker:
        specs = _lowerable(speaker).specs
    for spec in specs:
        backend.accept(spec)
    inputs = recorded_inputs(source, SAMPLED_UTTERANCES, "recording inputs")
    shutil.copytree(source.folder, out, dirs_exist_ok=True)
    checks: list[Check] = []
    for spec in specs:
        model = load(source.file(spec.file))
        checks += backend.lower(FloatGraph(spec, model, inputs.get(spec.file, ()), source.manifest.sample_rate), out)
    if faults := failed(checks):
        raise CheckFailed(f"{faults[0].name} is at {faults[0].value}, not {faults[0].limit}: {faults[0].reason}.")
    details = source.manifest.details | backend.details
    changes = {"format": backend.format, "precision": backend.precision, "details": details}
    backend.finish(Bundle.seal(out, manifest := source.manifest.model_copy(update=changes)))
    lowered = Bundle.seal(out, manifest)
    write_checks(out, checks)
    return lowered


def gather(_: Options, out: Path, lowered: Path, compiled: Path | None = None) -> None:
    """The export stage of a lowered bundle: its files, and whatever was compiled from them."""
    for folder in filter(None, (lowered, compiled)):
        shutil.copytree(folder, out, ignore=shutil.ignore_patterns(CHECKS), dirs_exist_ok=True)
    seal_for_hardware(out, Bundle.open(lowered).manifest)


def seal_for_hardware(out: Path, manifest: Manifest) -> None:
    """A bundle with compiled graphs records how their simulation fares on its probes, which sets their limits."""
    if (bundle := Bundle.seal(out, manifest)).compiled:
        with Speaker(bundle, "u16") as speaker:
            figures = {c.name: c.value for c in speaker.engine.checks() if c.target and c.value is not None}
        bundle.amend(precision="u16", details=manifest.details | {SIMULATED: figures})


def recorded_inputs(
    bundle: Bundle, utterances: int, label: str, *, every_voice: bool = False
) -> dict[str, list[Tensors]]:
    """Of the device graphs, by file."""
    inputs: dict[str, list[Tensors]] = {}
    with Speaker(bundle) as speaker:
        speaker.engine.placement.recorded = inputs
        utterances = max(utterances, len(speaker.voices)) if every_voice else utterances
        for _ in progress(_lowerable(speaker).exercise(utterances), label, utterances):
            pass
    return inputs


def _lowerable(speaker: Speaker) -> Lowerable:
    if not isinstance(speaker.engine, Lowerable):
        raise InputError(f"A {speaker.bundle.label} bundle does not describe its graphs, so no back end takes it.")
    return speaker.engine
