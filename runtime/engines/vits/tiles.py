"""Decode a sentence in overlapping tiles, so that its start is heard before its end is computed."""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from pydantic import NonNegativeInt, TypeAdapter, ValidationError

from voxkiln.runtime.audio.samples import Audio
from voxkiln.runtime.bundle.probes import Tensors
from voxkiln.runtime.engines.vits.noise import seeded
from voxkiln.runtime.errors import ModelFault
from voxkiln.runtime.placement import Placement
from voxkiln.runtime.targets import Cut, Graph

if TYPE_CHECKING:
    import onnx

# In an export's metadata, as JSON: the value at which each part of the decoder begins, and how many frames to either
# side can affect a frame of that part's result.
PARTS = "decoder_parts"
# A tile is ready before the last has been played wherever decoding is twice real time. The largest fits the cache.
FIRST_FRAMES, MOST_FRAMES = 40, 128
TILES_PER_WORKER = 2
LONGEST_EVEN_FRAMES, CACHED_FRAMES = 400, 48


@dataclass(frozen=True)
class Part:
    graph: Graph
    input: str
    receptive_field: int
    # What it takes besides, of the sentence's inputs and the front's outputs.
    conditions: tuple[str, ...]
    # The most frames that it is given at once, so that its signals stay in the cache.
    most: int | None = None


@dataclass(frozen=True)
class Tiled:
    # Everything before the decoder.
    front: Graph
    parts: list[Part]
    # Tiles are decoded side by side, a core to each. A decoder's many small operations share cores poorly.
    workers: int
    # Tiles that do not depend on the workers, so that the samples do not either.
    even: bool = False

    @classmethod
    def of(cls, cut: Cut, conditions: tuple[str, ...]) -> "Tiled":
        inputs = [cut.cuts[0], *([*part.layers][-1] for _, part in cut.parts)]
        parts = zip(cut.parts, inputs, strict=False)
        *early, last = (Part(graph, name, part.receptive_field or 0, conditions) for (graph, part), name in parts)
        return cls(cut.front, [*early, replace(last, most=CACHED_FRAMES)], cut.runs_at_once, even=True)

    @classmethod
    def open(cls, model: "onnx.ModelProto", path: Path, placement: Placement) -> "Tiled | None":
        """It takes its noise as input. None for a graph that does not say where its decoder begins."""
        from onnx.utils import Extractor

        if not (receptive_fields := stated_parts(model, path)):
            return None
        extractor, inputs = Extractor(seeded(model, path)), [value.name for value in model.graph.input]
        speaker = [name for name in inputs if name == "sid"]
        cuts = [
            (inputs, [*receptive_fields][:1]),
            *(([a, *speaker], [b]) for a, b in pairwise([*receptive_fields, "output"])),
        ]
        front, *models = (extractor.extract_model(*cut).SerializeToString() for cut in cuts)
        target = placement.graph_target("model")
        entries = zip(models, receptive_fields.items(), strict=True)
        parts = [Part(target.open_for_one_core(part), *entry, tuple(speaker)) for part, entry in entries]
        return cls(target.open(front), parts, target.runs_at_once)

    def stream(self, inputs: Tensors) -> Iterator[Audio]:
        yield from self.decode({**inputs, **self.front.run(inputs)})

    def decode(self, values: Tensors) -> Iterator[Audio]:
        """`values` are the sentence's inputs and the front's outputs."""
        first = self.parts[0]
        decode, frames = partial(self._decode, values), values[first.input].shape[2]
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
        """As much of a sentence as fits one tile: decoded at once, and with a join in its middle."""
        values, first = {**inputs, **self.front.run(inputs)}, self.parts[0]
        values[first.input] = values[first.input][..., : first.graph.longest or MOST_FRAMES]
        frames = values[first.input].shape[2]
        whole, *halves = (self._decode(values, span) for span in ((0, frames), (0, frames // 2), (frames // 2, frames)))
        return whole, np.concatenate(halves)

    def _decode(self, values: Tensors, span: tuple[int, int]) -> Audio:
        latents = values[self.parts[0].input]
        (start, end), total = span, latents.shape[2]
        # [1, channels, frames, steps of a frame], from frame `offset` on. Each part uses up some of the margin.
        tile, offset, margin = latents[..., None], 0, sum(part.receptive_field for part in self.parts)
        for part in self.parts:
            margin -= part.receptive_field
            first, last = max(start - margin, 0), min(end + margin, total)
            edges = np.linspace(first, last, math.ceil((last - first) / (part.most or total)) + 1).astype(int).tolist()
            pieces = [_through(part, values, tile, a - offset, b - offset) for a, b in pairwise(edges)]
            tile, offset = pieces[0] if len(pieces) == 1 else np.concatenate(pieces, axis=2), first
        return tile.reshape(-1)


def _through(part: Part, values: Tensors, tile: Audio, start: int, end: int) -> Audio:
    first, last = max(start - part.receptive_field, 0), min(end + part.receptive_field, tile.shape[2])
    signal = tile[:, :, first:last].reshape(1, tile.shape[1], -1)
    (result,) = part.graph.run({part.input: signal} | {key: values[key] for key in part.conditions}).values()
    return result.reshape(1, result.shape[1], last - first, -1)[:, :, start - first : end - first]


def stated_parts(model: "onnx.ModelProto", path: Path) -> dict[str, int]:
    stated = next((entry.value for entry in model.metadata_props if entry.key == PARTS), "{}")
    with suppress(ValidationError):
        receptive_fields = TypeAdapter(dict[str, NonNegativeInt]).validate_json(stated)
        if receptive_fields.keys() <= {value.name for value in model.graph.value_info}:
            return receptive_fields
    raise ModelFault(f"{path} has damaged {PARTS} metadata. Copy or build it again.")


def spans(frames: int, workers: int = 1) -> Iterator[tuple[int, int]]:
    """A short remainder joins the tile before it, since each tile pays for its overlap."""
    # Several tiles for each worker let them finish at about the same time.
    most = MOST_FRAMES if workers == 1 else min(max(frames // (TILES_PER_WORKER * workers), FIRST_FRAMES), MOST_FRAMES)
    start, size = 0, FIRST_FRAMES
    while start < frames:
        end = start + size if frames - start > size * 1.5 else frames
        yield start, end
        start, size = end, min(2 * size, most)


def even_spans(frames: int) -> Iterator[tuple[int, int]]:
    """For a decoder with the flow in it, whose overlap calls for long tiles. The first two make up one's length."""
    count = 2 * math.ceil(frames / (2 * LONGEST_EVEN_FRAMES)) if frames > 2 * FIRST_FRAMES else 1
    edges = [frames * tile // count for tile in range(count + 1)]
    return pairwise(sorted([*edges, *[FIRST_FRAMES] * (edges[1] > 2 * FIRST_FRAMES)]))


def full_spans(frames: int, longest: int, margin: int) -> Iterator[tuple[int, int]]:
    """A graph of fixed length costs the same however full, so each tile fills it. A sentence's ends need no margin."""
    if longest <= 2 * margin:
        raise ModelFault(f"The decoder takes {longest} frames, and overlap needs {2 * margin}. Build it again.")
    start = 0
    while start < frames:
        reach = max(start - margin, 0) + longest
        end = frames if reach >= frames else reach - margin
        yield start, end
        start = end
