"""Decode a very long sentence in overlapping windows, so that no tensor outgrows a WebGPU binding."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxkiln.runtime.bundle.probes import Tensors
from voxkiln.runtime.targets import Graph

# A binding of 128 MiB then has 64 KiB for each frame. Kokoro's widest tensor takes 60 KiB, and a Piper voice's 32.
WINDOW_FRAMES = 2048
# At least this many frames are decoded and dropped on each side of a seam.
MARGIN_FRAMES = 64


def _is_signal(value: NDArray[Any]) -> bool:
    return value.ndim == 3 and value.shape[-1] > 1


def frames_in(inputs: Tensors) -> int:
    """The length of the coarsest signal among a decoder's inputs. The others have several steps for each frame."""
    return min((value.shape[-1] for value in inputs.values() if _is_signal(value)), default=1)


def window(inputs: Tensors, start: int, end: int) -> dict[str, NDArray[Any]]:
    """The inputs for these frames alone. A centred spectrum keeps its one extra step."""
    frames, cut = frames_in(inputs), dict(inputs)
    for name, value in inputs.items():
        if _is_signal(value):
            steps, extra = divmod(value.shape[-1], frames)
            cut[name] = np.ascontiguousarray(value[..., start * steps : end * steps + extra])
    return cut


@dataclass(frozen=True)
class Windowed(Graph):
    """For a decoder whose norms span its input. Short tiles would change its sound far more than windows do."""

    graph: Graph

    def run(self, inputs: Tensors) -> dict[str, NDArray[Any]]:
        if (frames := frames_in(inputs)) <= WINDOW_FRAMES:
            return self.graph.run(inputs)
        count, pieces = math.ceil(frames / (WINDOW_FRAMES - 2 * MARGIN_FRAMES)), []
        for start, end in pairwise(frames * index // count for index in range(count + 1)):
            # Every window is as long as it may be, so that its norms see as much of the sentence as they can.
            first = min(max((start + end - WINDOW_FRAMES) // 2, 0), frames - WINDOW_FRAMES)
            ((name, samples),) = self.graph.run(window(inputs, first, first + WINDOW_FRAMES)).items()
            hop = samples.shape[-1] // WINDOW_FRAMES
            pieces.append(samples[..., (start - first) * hop : (end - first) * hop])
        return {name: np.concatenate(pieces, axis=-1)}
