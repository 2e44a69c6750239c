"""Graphs that wrap an opened graph, so that an engine need know nothing of buckets or calibration."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxkiln.runtime.bundle.graph_spec import MASK, GraphSpec
from voxkiln.runtime.bundle.probes import Tensors
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.targets import Graph


class Bucketed(Graph):
    """A graph of fixed length that takes any shorter input, and gives what the dynamic graph would."""

    longest: int

    def __init__(self, graph: Graph, spec: GraphSpec, frames: int) -> None:
        self._graph, self._spec, self.longest = graph, spec, frames

    def run(self, inputs: Tensors) -> dict[str, NDArray[Any]]:
        name = self._spec.frames_input or ""
        frames = inputs[name].shape[-1]
        if frames > self.longest:
            raise InputError(f"{self._spec.file} takes {self.longest} frames, and was given {frames}.")
        outputs = self._graph.run(padded_to(self.longest, name, inputs))
        return {key: value[..., : frames * self._spec.hop] for key, value in outputs.items()}


def padded_to(frames: int, name: str, inputs: Tensors) -> Tensors:
    """Pad the input `name` with zeros, and add the mask that says where the padding begins."""
    padding = [(0, 0), (0, 0), (0, frames - inputs[name].shape[-1])]
    mask = np.ones((1, 1, inputs[name].shape[-1]), np.float32)
    return {**inputs, name: np.pad(inputs[name], padding), MASK: np.pad(mask, padding)}


class Recording(Graph):
    """Adds the inputs of every run to `samples`."""

    def __init__(self, graph: Graph, samples: list[Tensors]) -> None:
        self._graph, self._samples = graph, samples

    def run(self, inputs: Tensors) -> dict[str, NDArray[Any]]:
        self._samples.append(inputs)
        return self._graph.run(inputs)
