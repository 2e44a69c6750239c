"""How a graph of reduced precision is compared with its source: by spectrum and level, at the source's durations.

Subtracting waveforms says nothing there, since one duration that rounds the other way shifts everything after it.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from voxkiln.runtime.audio.measures import level_gap_db, log_mel_distance_db
from voxkiln.runtime.audio.samples import Audio
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.bundle.onnx_file import read_onnx
from voxkiln.runtime.bundle.probes import Tensors
from voxkiln.runtime.errors import ModelFault
from voxkiln.runtime.placement import Placement
from voxkiln.runtime.verification.checks import Check
from voxkiln.runtime.verification.limits import budget_db

if TYPE_CHECKING:
    import onnx

DURATIONS, PREDICTED = "durations", "predicted_durations"
LARGEST_LEVEL_DB = 0.5
LARGEST_DURATION_SHARE = 0.06


@dataclass(frozen=True)
class ReferenceCase:
    """What the source model said."""

    name: str
    # With the source's durations.
    inputs: Tensors
    audio: Audio

    def checks(self, outputs: Tensors, target: str, sample_rate: int, largest_db: float) -> Iterator[Check]:
        yield duration_check(self.name, target, self.inputs[DURATIONS], outputs[PREDICTED].reshape(-1).clip(min=1))
        audio = next(iter(outputs.values())).reshape(-1)
        yield from sound_checks(self.name, target, self.audio, audio, sample_rate, largest_db, " at equal durations")


class Reducible(ABC):
    """An engine that rounds its durations in one ONNX graph, which `precision=` can make smaller."""

    bundle: Bundle
    placement: Placement

    @property
    @abstractmethod
    def model_file(self) -> Path: ...

    @abstractmethod
    def cases(self) -> Sequence[ReferenceCase]:
        """The first is a short stretch of ordinary speech."""

    def repeatable(self, model: "onnx.ModelProto") -> "onnx.ModelProto":
        """`model`, changed to take the cases' inputs."""
        return with_durations_input(model, self.model_file)

    @property
    def is_reduced(self) -> bool:
        return self.bundle.manifest.precision not in ("fp32", "u16")

    def reduced_checks(self) -> Iterator[Check]:
        budget = budget_db(self.bundle)
        return self.case_checks(lambda _: budget)

    def case_checks(self, largest_db: Callable[[str], float]) -> Iterator[Check]:
        """`largest_db` gives the limit of a log-mel check, by its name."""
        run = self.case_runner(self.repeatable(read_onnx(self.model_file)).SerializeToString())
        for case in self.cases():
            limit = largest_db(f"{case.name} log-mel")
            yield from case.checks(run(case.inputs), self.placement.name, self.bundle.manifest.sample_rate, limit)

    def case_runner(self, model: bytes) -> Callable[[Tensors], Tensors]:
        """From a case's inputs to the waveform and the predicted durations. `model` is the repeatable graph."""
        return self.placement.open("model", model).run


def with_durations_input(model: "onnx.ModelProto", path: Path) -> "onnx.ModelProto":
    """The durations become an input, and what the graph would have chosen an output. Edits `model` in place."""
    from onnx import TensorProto, helper

    graph = model.graph
    found = [index for index, node in enumerate(graph.node) if node.op_type in ("Round", "Ceil")]
    if len(found) != 1:
        raise ModelFault(f"{path} rounds in {len(found)} places, where a speech model rounds only its durations.")
    rounding = graph.node[found[0]]
    given, rounding.output[0] = rounding.output[0], f"{PREDICTED}.float"
    # A graph may already have a value of the output's name.
    for node in graph.node:
        for names in (node.input, node.output):
            names[:] = [f"{name}.inner" if name == PREDICTED else name for name in names]
    for entry in graph.value_info:
        entry.name = f"{entry.name}.inner" if entry.name == PREDICTED else entry.name
    added = [
        helper.make_node("Identity", rounding.output, [PREDICTED]),
        helper.make_node("Shape", rounding.output, [f"{DURATIONS}.shape"]),
        helper.make_node("Reshape", [DURATIONS, f"{DURATIONS}.shape"], [given]),
    ]
    for node in reversed(added):
        graph.node.insert(found[0] + 1, node)
    graph.input.append(helper.make_tensor_value_info(DURATIONS, TensorProto.FLOAT, [None]))
    graph.output.append(helper.make_tensor_value_info(PREDICTED, TensorProto.FLOAT, None))
    return model


def duration_check(name: str, target: str, expected: NDArray[Any], actual: NDArray[Any]) -> Check:
    moved = np.abs(actual - expected).sum() / expected.sum()
    return Check.at_most(f"{name} durations", target, moved, LARGEST_DURATION_SHARE, "share of frames gained or lost")


def sound_checks(
    name: str, target: str, expected: Audio, actual: Audio, sample_rate: int, largest_db: float, how: str
) -> Iterator[Check]:
    """For two waveforms with equal durations."""
    distance = log_mel_distance_db(expected, actual, sample_rate)
    yield Check.at_most(f"{name} log-mel", target, distance, largest_db, f"dB from the source{how}")
    yield Check.at_most(f"{name} level", target, level_gap_db(expected, actual), LARGEST_LEVEL_DB, "dB from the source")
