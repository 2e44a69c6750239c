"""Graphs that run one after another, and the cutting of one ONNX file into such a chain."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import NonNegativeInt, TypeAdapter, ValidationError

from voxkiln.runtime.audio.samples import Audio
from voxkiln.runtime.bundle.durations import SYMBOL_DURATIONS
from voxkiln.runtime.bundle.probes import Tensors
from voxkiln.runtime.errors import ModelFault
from voxkiln.runtime.targets import Graph, GraphTarget
from voxkiln.runtime.tiling import Tiled, TileStage

if TYPE_CHECKING:
    import onnx

# A key of a graph's metadata. Its JSON names the value at which each stage of the decoder begins, and gives that
# stage's receptive field in frames.
TILE_MARKS = "decoder_parts"


@dataclass(frozen=True)
class Chain(Graph):
    """Each graph is offered the chain's inputs and all earlier outputs. The last graph gives the waveform."""

    graphs: Sequence[Graph]

    def run(self, inputs: Tensors) -> dict[str, NDArray[Any]]:
        """The last graph's outputs come first, and then those of the others."""
        values = self.values_for_the_last(inputs)
        outputs = self.graphs[-1].run(values)
        return outputs | {name: value for name, value in values.items() if name not in inputs and name not in outputs}

    def stream(self, inputs: Tensors) -> Iterator[Audio]:
        """The waveform, a tile at a time if the last graph is tiled."""
        return self.timed_stream(inputs, 1)[1]

    def timed_stream(self, inputs: Tensors, hop: int) -> tuple[NDArray[np.float64] | None, Iterator[Audio]]:
        """The samples that each input id lasts, if the chain gives durations, and then what `stream` gives.

        `hop` is the samples in a frame. It is needed only for tiles, since a whole waveform shows it by its length.
        """
        if isinstance(last := self.graphs[-1], Tiled):
            values = self.values_for_the_last(inputs)
            pieces, length = last.stream(values), None
        else:
            values = self.run(inputs)
            waveform = next(iter(values.values())).reshape(-1)
            pieces, length = iter([waveform]), len(waveform)
        if SYMBOL_DURATIONS not in values:
            return None, pieces
        frames = values[SYMBOL_DURATIONS].reshape(-1).astype(np.float64).clip(min=1)
        return frames * (hop if length is None else length / frames.sum()), pieces

    def values_for_the_last(self, inputs: Tensors) -> Tensors:
        for graph in self.graphs[:-1]:
            inputs = {**inputs, **graph.run(inputs)}
        return inputs


@dataclass(frozen=True)
class Selecting(Graph):
    """Gives a graph only the inputs that it takes, since runtimes refuse any others."""

    graph: Graph
    names: Sequence[str]

    def run(self, inputs: Tensors) -> dict[str, NDArray[Any]]:
        return self.graph.run({name: inputs[name] for name in self.names})


def tile_marks(model: "onnx.ModelProto", path: Path) -> dict[str, int]:
    """Empty for a graph that has none."""
    stated = next((entry.value for entry in model.metadata_props if entry.key == TILE_MARKS), "{}")
    with suppress(ValidationError):
        receptive_fields = TypeAdapter(dict[str, NonNegativeInt]).validate_json(stated)
        if receptive_fields.keys() <= {value.name for value in model.graph.value_info}:
            return receptive_fields
    raise ModelFault(f"{path} has damaged {TILE_MARKS} metadata. Copy or build it again.")


def cut_at_marks(model: "onnx.ModelProto", marks: dict[str, int], target: GraphTarget) -> Chain:
    """All that comes before the first mark, and then a tiled decoder with a stage for each mark."""
    from onnx.utils import Extractor

    extractor, inputs = Extractor(model), [value.name for value in model.graph.input]
    waveform, *other_outputs = (value.name for value in model.graph.output)
    stages = []
    for start, end in pairwise([*marks, waveform]):
        stage = extractor.extract_model([start, *inputs], [end])
        read = {name for node in stage.graph.node for name in node.input}
        for unread in [value for value in stage.graph.input if value.name not in read]:
            stage.graph.input.remove(unread)
        conditions = tuple(name for name in inputs if name in read)
        stages.append(TileStage(target.open_for_one_core(stage.SerializeToString()), start, marks[start], conditions))
    front = extractor.extract_model(inputs, [stages[0].input, *other_outputs]).SerializeToString()
    return Chain([target.open(front), Tiled(stages, target.runs_at_once)])
