"""Find the words that each region of speech says, by time warping against eSpeak's rendering of the script.

One search runs through the whole recording. In a gap it may jump to another word, as after a retake or a skipped
paragraph, or take the next region for speech that the script lacks. It runs twice: the first pass teaches a linear map
from this speaker's sounds to eSpeak's, with which the second tells right words from wrong ones far better.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from voxkiln.runtime.console import progress
from voxkiln.train.segmenting.rendering import Rendering
from voxkiln.train.segmenting.script import Word
from voxkiln.train.segmenting.tracks import Frames

# Costs are cosine distances, summed over frames. Each frame of speech moves 0 to 3 frames on in the rendering.
STEP_COSTS = (0.12, 0.0, 0.04, 0.2)
# Costs of a pause: inside a word, without punctuation, with a jump, and entering or leaving unwritten speech.
INSIDE_COST, UNMARKED_COST, JUMP_COST, STRAY_COST = 3.0, 0.7, 7.0, 2.5
# A reader seldom pauses one short word away from punctuation, and a breath is easily taken for such a word.
NEAR_MARK_COST, SHORT_WORD_FRAMES = 2.8, 20
# The frames searched around the best path. After each LOST_FRAMES of unwritten speech, all are searched.
BEHIND, AHEAD, LOST_FRAMES = 2000, 5000, 750
BEAM, CONTEXT, FRAMES_AT_ONCE = 400, 3, 250
# The regions that the map is learnt from, and that the cost of unwritten speech is measured on.
MOST_EXAMPLES, MOST_TRIALS, SHORTEST_EXAMPLE, LONGEST_EXAMPLE = 300, 24, 50, 500
# The cost of unwritten speech, between the usual cost of the right words (0) and of the best wrong words (1).
STRICTNESS = 0.75


@dataclass(frozen=True)
class Match:
    """The span of the rendering's frames that a region says. `end` is the frame after the last."""

    start: int
    end: int
    # 0 means that it fits as well as right words usually do, and 1 as well as the best wrong words do.
    doubt: float


@dataclass(frozen=True)
class _Path:
    earlier: "_Path | None"
    # None is speech that the script lacks.
    span: tuple[int, int] | None
    cost: float


def align(regions: Sequence[Frames], rendering: Rendering, words: Sequence[Word]) -> list[Match | None]:
    """`regions` holds the cepstra of each region of speech. A region that the script lacks gets None."""
    reference = _reference(rendering.cepstra)
    sample = np.concatenate(regions[:: len(regions) // 500 + 1], dtype=np.float32)
    mean, spread = sample.mean(axis=0), sample.std(axis=0) + 1e-6
    search = _Search(reference, rendering.starts, words)
    heard = _Features(regions, mean, spread, None)
    right, wrong = _first_costs(heard, reference)
    for label in ("aligning", "aligning again"):
        found = search.run(heard, right + STRICTNESS * (wrong - right), label)
        examples = _examples(regions, found)
        if label == "aligning" and examples:
            heard = _Features(regions, mean, spread, _learnt_map(heard, reference, examples))
            right, wrong = _costs(heard, reference, examples)
    return [
        Match(*path.span, (path.cost / len(region) - right) / max(wrong - right, 0.02)) if path.span else None
        for path, region in zip(found, regions, strict=True)
    ]


@dataclass(frozen=True)
class _Features:
    regions: Sequence[Frames]
    mean: Frames
    spread: Frames
    mapping: Frames | None

    def in_context(self, index: int) -> Frames:
        padded = np.pad((self.regions[index] - self.mean) / self.spread, [(CONTEXT, CONTEXT), (0, 0)], "edge")
        rows = np.lib.stride_tricks.sliding_window_view(padded, 2 * CONTEXT + 1, axis=0)
        return np.pad(rows.reshape(len(rows), -1), [(0, 0), (0, 1)], constant_values=1)

    def __call__(self, index: int) -> Frames:
        if self.mapping is None:
            return _unit(_with_slopes((self.regions[index] - self.mean) / self.spread))
        return _unit(self.in_context(index) @ self.mapping)


class _Search:
    def __init__(self, reference: Frames, starts: NDArray[np.int64], words: Sequence[Word]) -> None:
        self._reference = reference
        # The cost of a gap before each frame.
        self._gaps = np.full(len(reference) + 1, INSIDE_COST, np.float32)
        marked = np.array([True, *(word.ends_clause for word in words[:-1]), True])
        short = np.diff(starts) < SHORT_WORD_FRAMES
        near = np.r_[False, marked[:-1] & short] | np.r_[marked[1:] & short, False]
        self._gaps[starts] = np.select([marked, near], [0, NEAR_MARK_COST], UNMARKED_COST)

    def run(self, heard: _Features, stray: float, label: str) -> list[_Path]:
        """Each state is the next frame to be said, and whether the speech is unwritten, with its cost and its path."""
        states: dict[tuple[int, bool], tuple[float, _Path | None]] = {(0, False): (0.0, None)}
        lost = 0
        for index in progress(range(len(heard.regions)), label, len(heard.regions)):
            frames = heard(index)
            (place, is_stray), (least, best) = min(states.items(), key=lambda state: state[1][0])
            lost = lost + len(frames) if is_stray else 0
            low, high = max(0, place - BEHIND), min(len(self._reference), place + AHEAD)
            if lost > LOST_FRAMES and len(frames) > 2 * SHORTEST_EXAMPLE:
                low, high, lost = 0, len(self._reference), 0
            entry = np.where(self._gaps[low:high] < INSIDE_COST, JUMP_COST + 3 * self._gaps[low:high], np.inf)
            sources = {}
            following: dict[tuple[int, bool], tuple[float, _Path | None]] = {}
            for (frame, strayed), (cost, path) in states.items():
                if low <= frame < high and (onward := cost - least + strayed * STRAY_COST) < entry[frame - low]:
                    entry[frame - low], sources[frame] = onward, path
                unwritten = cost - least + stray * len(frames) + (not strayed) * (STRAY_COST + 3 * self._gaps[frame])
                if unwritten < following.get((frame, True), (np.inf,))[0]:
                    following[frame, True] = (unwritten, _Path(path, None, 0.0))
            totals, origins = _warp(frames, self._reference[low:high], entry.astype(np.float32))
            closed = totals + self._gaps[low + 1 : high + 1]
            for last in np.argsort(closed)[:BEAM].tolist():
                start = low + int(origins[last])
                path = _Path(
                    sources.get(start, best), (start, low + last + 1), float(totals[last] - entry[start - low])
                )
                following[low + last + 1, False] = (float(closed[last]), path)
            states = dict(sorted(following.items(), key=lambda state: state[1][0])[:BEAM])
        paths, last_path = [], next(iter(states.values()))[1]
        while last_path:
            paths.append(last_path)
            last_path = last_path.earlier
        return paths[::-1]


def _warp(frames: Frames, reference: Frames, entry: Frames) -> tuple[Frames, NDArray[np.int32]]:
    """For each frame of the reference: the least cost of ending there, and the frame at which that path began."""
    reference = reference.astype(np.float32)
    totals, origins, at_once = entry, np.arange(len(reference), dtype=np.int32), max(1, 2_000_000 // len(reference))
    rows = (row for at in range(0, len(frames), at_once) for row in 1 - frames[at : at + at_once] @ reference.T)
    for index, row in enumerate(rows):
        if index:
            best, sources = totals + np.float32(STEP_COSTS[0]), origins.copy()
            for step, cost in enumerate(STEP_COSTS[1:], start=1):
                offered = totals[:-step] + np.float32(cost)
                sources[step:] += (offered < best[step:]) * (origins[:-step] - sources[step:])
                np.minimum(best[step:], offered, out=best[step:])
            totals, origins = best, sources
        totals = totals + row
    return totals, origins


def _pairing(frames: Frames, reference: Frames) -> list[int]:
    """The frame of the reference for each frame, from end to end."""
    distances = 1 - frames @ reference.T
    totals = np.full((len(frames), len(reference) + 3), np.inf)
    totals[0, 3], costs = distances[0, 0], np.array(STEP_COSTS[::-1])
    for row in range(1, len(frames)):
        totals[row, 3:] = distances[row] + (np.lib.stride_tricks.sliding_window_view(totals[row - 1], 4) + costs).min(1)
    path = [len(reference) - 1]
    for row in reversed(range(len(frames) - 1)):
        path.append(max(0, path[-1] - 3 + int((totals[row, path[-1] : path[-1] + 4] + costs).argmin())))
    return path[::-1]


def _examples(regions: Sequence[Frames], found: Sequence[_Path]) -> dict[int, tuple[int, int]]:
    spans = {
        i: p.span for i, p in enumerate(found) if p.span and SHORTEST_EXAMPLE <= len(regions[i]) <= LONGEST_EXAMPLE
    }
    return dict(list(spans.items())[:: len(spans) // MOST_EXAMPLES + 1])


def _learnt_map(heard: _Features, reference: Frames, examples: dict[int, tuple[int, int]]) -> Frames | None:
    given = np.concatenate([heard.in_context(index) for index in examples])
    if len(given) < 10 * given.shape[1]:
        return None
    wanted = np.concatenate(
        [reference[a:b][_pairing(heard(index), reference[a:b])] for index, (a, b) in examples.items()]
    )
    return np.linalg.solve(given.T @ given + 100 * np.eye(given.shape[1]), given.T @ wanted).astype(np.float32)


def _best_cost(frames: Frames, reference: Frames) -> float:
    return float(_warp(frames, reference, np.zeros(len(reference), np.float32))[0].min()) / len(frames)


def _first_costs(heard: _Features, reference: Frames) -> tuple[float, float]:
    """The cost per frame of the right words, and of the best wrong words, taken from the reversed rendering."""
    longest = sorted(range(min(len(heard.regions), 200)), key=lambda index: -len(heard.regions[index]))[:MOST_TRIALS]
    trials, opening = [heard(index)[:FRAMES_AT_ONCE] for index in longest], reference[: 4 * AHEAD]
    right = np.percentile([_best_cost(frames, opening) for frames in trials], 25)
    return float(right), float(np.median([_best_cost(frames, opening[:AHEAD][::-1]) for frames in trials]))


def _costs(heard: _Features, reference: Frames, examples: dict[int, tuple[int, int]]) -> tuple[float, float]:
    """Like `_first_costs`, once the right words are known. The wrong words are those before and after them."""
    trials = list(examples.items())[:: len(examples) // MOST_TRIALS + 1]
    right = [_best_cost(heard(index), reference[start:end]) for index, (start, end) in trials]
    others = (
        np.concatenate([reference[max(0, a - BEHIND) : a], reference[b : b + BEHIND], -reference[:1]])
        for _, (a, b) in trials
    )
    wrong = [_best_cost(heard(index), other) for (index, _), other in zip(trials, others, strict=True)]
    return float(np.median(right)), float(np.median(wrong))


def _reference(cepstra: Frames) -> Frames:
    """The rendering's features, computed in pieces so that an hour's frames need no large temporary arrays."""
    sample = cepstra[:: len(cepstra) // 50_000 + 1].astype(np.float32)
    rows = np.empty((len(cepstra), 2 * cepstra.shape[1]), np.float16)
    mean, spread = sample.mean(axis=0), sample.std(axis=0) + 1e-6
    for start in range(0, len(cepstra), AHEAD):
        piece = _unit(_with_slopes((cepstra[max(0, start - 1) : start + AHEAD + 1] - mean) / spread))
        rows[start : start + AHEAD] = piece[min(1, start) :][:AHEAD]
    return rows


def _with_slopes(cepstra: Frames) -> Frames:
    padded = np.pad(cepstra, [(1, 1), (0, 0)], "edge")
    return np.concatenate([cepstra, 0.7 * (padded[2:] - padded[:-2])], axis=1)


def _unit(rows: Frames) -> Frames:
    return np.asarray(rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-6), np.float32)
