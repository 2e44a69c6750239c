"""A wrapper that decodes a sentence in overlapping tiles, so that its start is heard before its end is computed."""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from voxkiln.runtime.audio.samples import Audio
from voxkiln.runtime.bundle.probes import Tensors
from voxkiln.runtime.errors import ModelFault
from voxkiln.runtime.targets import Graph

# Tiles double in length from the first to the longest. Each is then ready before the previous one has been played,
# provided that decoding is twice as fast as real time. The longest still fits the processor's cache.
FIRST_FRAMES, MOST_FRAMES = 40, 128
TILES_PER_WORKER = 2
LONGEST_EVEN_FRAMES = 400


@dataclass(frozen=True)
class TileStage:
    """One of the graphs that a tile passes through."""

    graph: Graph
    # The name of the input that is cut into tiles.
    input: str
    receptive_field: int
    # The names of its other inputs, such as a speaker, which are the same for every tile.
    conditions: tuple[str, ...]
    # The most frames that the graph is given in one run.
    most_frames: int | None = None

    def run(self, values: Tensors, tile: Audio, start: int, end: int) -> Audio:
        """The output for these frames of the tile. Both are [1, channels, frames, steps of a frame]."""
        first, last = max(start - self.receptive_field, 0), min(end + self.receptive_field, tile.shape[2])
        signal = tile[:, :, first:last].reshape(1, tile.shape[1], -1)
        (result,) = self.graph.run({self.input: signal} | {key: values[key] for key in self.conditions}).values()
        return result.reshape(1, result.shape[1], last - first, -1)[:, :, start - first : end - first]


@dataclass(frozen=True)
class Tiled(Graph):
    """A decoder that takes any number of frames, and ignores the inputs that it has no use for."""

    stages: Sequence[TileStage]
    # Tiles are decoded side by side, a core to each, because a decoder's many small operations share cores poorly.
    workers: int = 1
    # Whether the tiles are the same for any number of workers, so that the samples are too.
    even: bool = False

    def run(self, inputs: Tensors) -> dict[str, Audio]:
        return {"waveform": np.concatenate(list(self.stream(inputs)))[None]}

    def stream(self, inputs: Tensors) -> Iterator[Audio]:
        first = self.stages[0]
        decode, frames = partial(self._decode, inputs), inputs[first.input].shape[2]
        if first.graph.longest is None:
            tiles = even_spans(frames) if self.even else spans(frames, self.workers)
        else:
            tiles = full_spans(frames, first.graph.longest, first.receptive_field)
        if self.workers == 1:
            yield from map(decode, tiles)
            return
        pool = ThreadPoolExecutor(self.workers)
        try:
            yield from pool.map(decode, tiles)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def whole_and_halved(self, inputs: Tensors) -> tuple[Audio, Audio]:
        """As much of a sentence as fits one tile, decoded twice: at once, and with a seam in its middle."""
        first = self.stages[0]
        values = {**inputs, first.input: inputs[first.input][..., : first.graph.longest or MOST_FRAMES]}
        frames = values[first.input].shape[2]
        whole, *halves = (self._decode(values, span) for span in ((0, frames), (0, frames // 2), (frames // 2, frames)))
        return whole, np.concatenate(halves)

    def _decode(self, values: Tensors, span: tuple[int, int]) -> Audio:
        latents = values[self.stages[0].input]
        (start, end), total = span, latents.shape[2]
        # The tile begins at frame `offset`. Each stage uses up some of the margin around the wanted frames.
        tile, offset, margin = latents[..., None], 0, sum(stage.receptive_field for stage in self.stages)
        for stage in self.stages:
            margin -= stage.receptive_field
            first, last = max(start - margin, 0), min(end + margin, total)
            runs = math.ceil((last - first) / (stage.most_frames or total))
            edges = np.linspace(first, last, runs + 1).astype(int).tolist()
            pieces = [stage.run(values, tile, a - offset, b - offset) for a, b in pairwise(edges)]
            tile, offset = pieces[0] if len(pieces) == 1 else np.concatenate(pieces, axis=2), first
        return tile.reshape(-1)


def spans(frames: int, workers: int = 1) -> Iterator[tuple[int, int]]:
    """Tiles of growing length. A short remainder joins the tile before it, since each tile pays for its overlap."""
    # Several tiles for each worker let them finish at about the same time.
    most = MOST_FRAMES if workers == 1 else min(max(frames // (TILES_PER_WORKER * workers), FIRST_FRAMES), MOST_FRAMES)
    start, size = 0, FIRST_FRAMES
    while start < frames:
        end = start + size if frames - start > size * 1.5 else frames
        yield start, end
        start, size = end, min(2 * size, most)


def even_spans(frames: int) -> Iterator[tuple[int, int]]:
    """Long, equal tiles, for a decoder with a wide overlap, after a short one with which speech starts soon.

    Two workers take the tiles in turn. The last tile is shorter by what the first costs, so that both finish together.
    """
    if frames <= 4 * FIRST_FRAMES:
        return pairwise([0, *[frames // 2] * (frames > 2 * FIRST_FRAMES), frames])
    count, shared = 2 * math.ceil(frames / (2 * LONGEST_EVEN_FRAMES)), frames + FIRST_FRAMES // 2
    return pairwise([0, *(FIRST_FRAMES + shared * tile // count for tile in range(count)), frames])


def full_spans(frames: int, longest: int, margin: int) -> Iterator[tuple[int, int]]:
    """Tiles that fill a graph of fixed length, which costs the same however full it is."""
    if longest <= 2 * margin:
        raise ModelFault(f"The decoder takes {longest} frames, and overlap needs {2 * margin}. Build it again.")
    start = 0
    while start < frames:
        reach = max(start - margin, 0) + longest
        end = frames if reach >= frames else reach - margin
        yield start, end
        start = end
