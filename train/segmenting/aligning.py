"""Find the words that each region of speech says, by time warping against eSpeak's rendering of the script.

One search runs through the whole recording. In a gap it may jump to another word, as after a retake or a skipped
paragraph, or take the next region for speech that the script lacks. It runs twice: the first pass teaches a linear map
from this speaker's sounds to eSpeak's, with which the second tells right words from wrong ones far better.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from voxkiln.runtime.console import progress
from voxkiln.train.segmenting.rendering import Rendering
from voxkiln.train.segmenting.script import Word
from voxkiln.train.segmenting.tracks import Frames
from voxkiln.train.segmenting.warping import ending_costs, pairing, warp

# Costs of a pause: inside a word, without punctuation, with a jump, and entering or leaving unwritten speech.
INSIDE_COST, UNMARKED_COST, JUMP_COST, STRAY_COST = 3.0, 0.7, 7.0, 2.5
# A reader seldom pauses one short word away from punctuation, and a breath is easily taken for such a word.
NEAR_MARK_COST, SHORT_WORD_FRAMES = 2.8, 20
# The frames searched around the best path. After each LOST_FRAMES of speech that fits badly, all are searched.
BEHIND, AHEAD, LOST_FRAMES = 2000, 5000, 750
BEAM, CONTEXT, FRAMES_AT_ONCE = 400, 3, 250
# The regions that the map is learnt from, and that the cost of unwritten speech is measured on.
MOST_EXAMPLES, MOST_TRIALS, SHORTEST_EXAMPLE, LONGEST_EXAMPLE = 300, 24, 50, 500
# The cost of unwritten speech, between the usual cost of the right words (0) and of the best wrong words (1).
STRICTNESS = 0.75
# On the same scale, speech that costs more than this may have been matched with the wrong part of the script.
LOST_FROM = 0.4
# Under about 20 s of speech teaches no map, and then the right words can cost as much as the best wrong ones.
# They are taken to cost this much less, so that they are kept. Every match then has the doubt of a poor fit.
LEAST_CONTRAST, DOUBT_WITHOUT_CONTRAST = 0.06, 0.5
# The regions that are looked for in the whole of a long script, to find the part that was read.
MOST_PROBES = 3
# A region's edge is tried this many words either way, on this many frames.
EDGE_WORDS, EDGE_FRAMES = 3, 60


@dataclass(frozen=True)
class Match:
    """The span of the rendering's frames that a region says. `end` is the frame after the last."""

    start: int
    end: int
    # 0 means that it fits as well as right words usually do, and 1 as well as the best wrong words do.
    doubt: float
    # How much more it would cost to move a word across its start, and across its end.
    margins: tuple[float, float]


@dataclass(frozen=True)
class _Path:
    earlier: "_Path | None"
    # None is speech that the script lacks.
    span: tuple[int, int] | None
    cost: float


# Each state is the next frame to be said, and whether the speech is unwritten. The cheapest comes first.
_States = dict[tuple[int, bool], tuple[float, _Path | None]]


def align(regions: Sequence[Frames], rendering: Rendering, words: Sequence[Word]) -> list[Match | None]:
    """`regions` holds the cepstra of each region of speech. A region that the script lacks gets None."""
    reference = _reference(rendering.cepstra)
    sample = np.concatenate(regions[:: len(regions) // 500 + 1], dtype=np.float32)
    mean, spread = sample.mean(axis=0), sample.std(axis=0) + 1e-6
    search = _Search(reference, rendering.starts, words)
    heard = _Features(regions, mean, spread, None)
    (right, wrong), has_contrast = _first_costs(heard, reference), True
    for label in ("aligning", "aligning again"):
        found = search.run(heard, right, wrong, label)
        examples = _examples(regions, found)
        if label == "aligning" and examples:
            heard = _Features(regions, mean, spread, _learnt_map(heard, reference, examples))
            right, wrong = _costs(heard, reference, examples)
            if heard.mapping is None and wrong - right < LEAST_CONTRAST:
                wrong, has_contrast = right + LEAST_CONTRAST, False
    costs = (path.cost / len(region) for path, region in zip(found, regions, strict=True))
    doubts = ((cost - right) / max(wrong - right, 0.02) if has_contrast else DOUBT_WITHOUT_CONTRAST for cost in costs)
    return [
        Match(*path.span, doubt, margins) if path.span else None
        for path, doubt, margins in zip(found, doubts, search.margins(heard, found), strict=True)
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
        self._reference, self._starts = reference, starts
        # The cost of a gap before each frame.
        self._gaps = np.full(len(reference) + 1, INSIDE_COST, np.float32)
        marked = np.array([True, *(word.ends_clause or after.starts_turn for word, after in pairwise(words)), True])
        short = np.diff(starts) < SHORT_WORD_FRAMES
        near = np.r_[False, marked[:-1] & short] | np.r_[marked[1:] & short, False]
        self._gaps[starts] = np.select([marked, near], [0, NEAR_MARK_COST], UNMARKED_COST)

    def run(self, heard: _Features, right: float, wrong: float, label: str) -> list[_Path]:
        """`right` and `wrong` are the usual costs per frame of the right words, and of the best wrong words."""
        stray, poor = (right + share * (wrong - right) for share in (STRICTNESS, LOST_FROM))
        states: _States = {(0, False): (0.0, None)}
        # The last states that fitted well, and the regions since. At first, nothing says where the reader began.
        trusted, since, lost = states, 0, LOST_FRAMES + 1
        for index in progress(range(len(heard.regions)), label, len(heard.regions)):
            frames, (place, _) = heard(index), next(iter(states))
            is_long, near = len(frames) > 2 * SHORTEST_EXAMPLE, range(place - BEHIND, place + AHEAD)
            if lost > LOST_FRAMES and is_long and len(self._reference) > near.stop - max(0, near.start):
                costs, lost = ending_costs(frames[:FRAMES_AT_ONCE], self._reference), 0
                far = int(costs.argmin())
                if costs[far] < stray * min(len(frames), FRAMES_AT_ONCE) and not self._is_as_good(costs, near, far):
                    # The reader is elsewhere, and has been since the fit became poor. Those regions are matched again.
                    states, near = trusted, range(far - 2 * BEHIND, far + AHEAD)
                    for earlier in range(since, index):
                        states = self._advanced(
                            states, heard(earlier), (range(place - BEHIND, place + AHEAD), near), stray
                        )
                    states = self._advanced(states, frames, (range(place - BEHIND, place + AHEAD), near), stray)
                    trusted, since = states, index + 1
                    continue
            states = self._advanced(states, frames, (near,), stray)
            if (path := next(iter(states.values()))[1]) and path.span and path.cost < poor * len(frames) and is_long:
                trusted, since, lost = states, index + 1, 0
            else:
                lost += len(frames)
        paths, last_path = [], next(iter(states.values()))[1]
        while last_path:
            paths.append(last_path)
            last_path = last_path.earlier
        return paths[::-1]

    @staticmethod
    def _is_as_good(costs: Frames, near: range, far: int) -> bool:
        """A script may say the same thing twice, and then the nearer place is meant."""
        return bool(costs[max(0, near.start) : near.stop].min() <= 1.02 * costs[far])

    def _advanced(self, states: _States, frames: Frames, windows: Sequence[range], stray: float) -> _States:
        """The states after one more region, which may say words within any of the windows."""
        least, best = next(iter(states.values()))
        following: _States = {}
        for (frame, strayed), (cost, path) in states.items():
            unwritten = cost - least + stray * len(frames) + (not strayed) * (STRAY_COST + 3 * self._gaps[frame])
            if unwritten < following.get((frame, True), (np.inf,))[0]:
                following[frame, True] = (unwritten, _Path(path, None, 0.0))
        for window in windows:
            low, high = max(0, window.start), min(len(self._reference), window.stop)
            entry = np.where(self._gaps[low:high] < INSIDE_COST, JUMP_COST + 3 * self._gaps[low:high], np.inf)
            sources = {}
            for (frame, strayed), (cost, path) in states.items():
                if low <= frame < high and (onward := cost - least + strayed * STRAY_COST) < entry[frame - low]:
                    entry[frame - low], sources[frame] = onward, path
            totals, origins = warp(frames, self._reference[low:high], entry.astype(np.float32))
            closed = totals + self._gaps[low + 1 : high + 1]
            for last in np.argsort(closed)[:BEAM].tolist():
                start, end = low + int(origins[last]), low + last + 1
                if closed[last] < following.get((end, False), (np.inf,))[0]:
                    path = _Path(sources.get(start, best), (start, end), float(totals[last] - entry[start - low]))
                    following[end, False] = (float(closed[last]), path)
        return dict(sorted(following.items(), key=lambda state: state[1][0])[:BEAM])

    def margins(self, heard: _Features, found: Sequence[_Path]) -> list[tuple[float, float]]:
        """Where one region goes on from another, a word that leaves the one has to join the other."""
        margins = np.zeros((len(found), 2))
        for index in range(len(found) + 1):
            before, after = (found[at].span if 0 <= at < len(found) else None for at in (index - 1, index))
            sides = [(index - 1, 1, before[1])] if before else []
            sides += [(index, 0, after[0])] if after else []
            for together in [sides] if len({frame for *_, frame in sides}) == 1 else [[side] for side in sides]:
                frame = together[0][2]
                word = int(np.searchsorted(self._starts, frame))
                places = self._starts[max(0, word - EDGE_WORDS) : word + EDGE_WORDS + 1]
                costs = self._gaps[places] + sum(self._edge_costs(heard(at), places, end) for at, end, _ in together)
                for at, end, _ in together if frame in places else ():
                    margins[at, end] = costs[places != frame].min() - costs[places == frame].min()
        return [(start, end) for start, end in margins.tolist()]

    def _edge_costs(self, frames: Frames, places: NDArray[np.int64], is_end: int) -> Frames:
        """The cost of a region's ending, or of its starting, at each of these frames."""
        low, high = max(0, places[0] - 3 * EDGE_FRAMES), min(len(self._reference), places[-1] + 3 * EDGE_FRAMES)
        way = 1 if is_end else -1
        costs = ending_costs(frames[::way][-EDGE_FRAMES:], self._reference[low:high][::way])
        return np.asarray(np.r_[np.inf, costs][::way][places - low])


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
        [reference[a:b][pairing(heard(index), reference[a:b])] for index, (a, b) in examples.items()]
    )
    return np.linalg.solve(given.T @ given + 100 * np.eye(given.shape[1]), given.T @ wanted).astype(np.float32)


def _best_cost(frames: Frames, reference: Frames) -> float:
    return float(ending_costs(frames, reference).min()) / len(frames)


def _first_costs(heard: _Features, reference: Frames) -> tuple[float, float]:
    """The cost per frame of the right words, and of the best wrong words, taken from the reversed rendering."""
    longest = sorted(range(min(len(heard.regions), 200)), key=lambda index: -len(heard.regions[index]))[:MOST_TRIALS]
    trials, first = [heard(index)[:FRAMES_AT_ONCE] for index in longest], 0
    if len(reference) > 4 * AHEAD:
        # The recording may start far into the script, as one chapter of a book does.
        ends = (ending_costs(frames, reference) / len(frames) for frames in trials[:MOST_PROBES])
        first = max(0, min((float(costs.min()), int(costs.argmin())) for costs in ends)[1] - 2 * AHEAD)
    opening = reference[first : first + 4 * AHEAD]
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
