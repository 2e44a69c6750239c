"""From regions of speech, and the words that each says, to clips and to stretches that are left out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise

import numpy as np

from voxkiln.train.segmenting.aligning import Match
from voxkiln.train.segmenting.rendering import Rendering
from voxkiln.train.segmenting.script import Word
from voxkiln.train.segmenting.tracks import FRAMES_PER_SECOND, Track

SHORTEST, IDEAL, LONGEST = 1.0, 7.0, 15.0
# A shorter gap may be a stop's closure, and a longer one would teach the voice to fall silent.
SHORTEST_PAUSE, LONGEST_PAUSE = 0.15, 1.5
# What a clip keeps of the pause on either side.
MARGIN = 0.15
# Seconds by which subtitles may be early or late.
LONGEST_DELAY = 10
UNWRITTEN, RETAKEN = "speech that the text does not have", "an earlier take of words that are said again"
NO_PAUSE, TOO_SHORT = f"over {LONGEST:.0f} s without a pause between two words", "too short for a clip"
BROKEN_OFF, TWO_SPEAKERS = "it starts or ends inside a word", "two people speak with no pause between them"
# Below this margin, the aligner could have put a word on the wrong side of a pause.
SURE_MARGIN = 2.5


@dataclass(frozen=True)
class SpeechRegion:
    track: Track = field(repr=False)
    start: float
    end: float
    # The span of word indices that the region says. An index that ends in .5 lies inside a word.
    words: tuple[float, float] | None = None
    doubt: float = 0.0
    left_out: str | None = None
    # How sure the aligner is of its first word and of its last, as in `Match`.
    margins: tuple[float, float] = (np.inf, np.inf)
    # Whether it sounds like another person than the region before.
    starts_turn: bool = False


@dataclass
class Stretch:
    """A span of a recording, which becomes a clip unless it is left out."""

    track: Track = field(repr=False)
    start: float
    end: float
    words: range = range(0)
    text: str = ""
    left_out: str | None = None
    doubt: float = 0.0
    doubts: list[str] = field(default_factory=list)
    # Whether its first word, and its last, might as well belong to the speech beside it.
    loose_edges: tuple[bool, bool] = (False, False)


def speech_regions(tracks: Sequence[Track]) -> list[SpeechRegion]:
    return [
        SpeechRegion(t, start / FRAMES_PER_SECOND, end / FRAMES_PER_SECOND) for t in tracks for start, end in t.regions
    ]


def with_matches(
    regions: Sequence[SpeechRegion], matches: Sequence[Match | None], rendering: Rendering
) -> list[SpeechRegion]:
    def place(frame: int) -> float:
        index = int(np.searchsorted(rendering.starts, frame))
        return index if rendering.starts[index] == frame else index - 0.5

    found, taken = [], np.zeros(2 * len(rendering.starts), bool)
    # Backwards, since the last take is the one that counts.
    for region, match in reversed(list(zip(regions, matches, strict=True))):
        if match is None:
            found.append(replace(region, left_out=UNWRITTEN))
            continue
        words = place(match.start), place(match.end)
        halves = slice(round(2 * words[0]), round(2 * words[1]))
        retaken = taken[halves].any()
        reason = RETAKEN if retaken else None
        found.append(replace(region, words=words, doubt=match.doubt, left_out=reason, margins=match.margins))
        taken[halves] |= not retaken
    return found[::-1]


def with_cues(regions: Sequence[SpeechRegion], words: Sequence[Word]) -> list[SpeechRegion]:
    """Without an aligner, only a pause that falls between two cues is known to lie between two words."""
    times, steps = np.array([word.seconds for word in words]), np.arange(-LONGEST_DELAY, LONGEST_DELAY, 0.05)
    edges = np.array([(region.start, region.end) for region in regions]).ravel()
    inside = np.array([(np.searchsorted(edges, times - delay) % 2).mean() for delay in steps])
    times = times - np.median(steps[inside >= inside.max() - 0.005])
    cuts = [int(np.searchsorted(times, (before.end + after.start) / 2)) for before, after in pairwise(regions)]

    def place(cut: int, gap: float) -> float:
        between_cues = cut in (0, len(words)) or words[cut - 1].line != words[cut].line
        return cut if between_cues and gap >= 2 * SHORTEST_PAUSE else cut - 0.5

    gaps = (after.start - before.end for before, after in pairwise(regions))
    places = [0, *map(place, cuts, gaps), len(words)]
    return [
        replace(region, words=span, left_out=UNWRITTEN if span[0] == span[1] and span[0] % 1 == 0 else None)
        for region, span in zip(regions, pairwise(places), strict=True)
    ]


def stretches(regions: Sequence[SpeechRegion], words: Sequence[Word]) -> list[Stretch]:
    """Group the regions into stretches, in order. Without words, only the pauses show where sentences end."""
    found = [stretch for run in _runs(regions) for stretch in _cut(run, words)]
    bounds = [(stretch.start, stretch.end) for stretch in found]
    for index, stretch in enumerate(found):
        before, after = (found[at] if 0 <= at < len(found) else None for at in (index - 1, index + 1))
        earliest = (bounds[index - 1][1] + stretch.start) / 2 if before and before.track is stretch.track else 0
        latest = (
            (stretch.end + bounds[index + 1][0]) / 2
            if after and after.track is stretch.track
            else stretch.track.seconds
        )
        stretch.start, stretch.end = max(earliest, stretch.start - MARGIN), min(latest, stretch.end + MARGIN)
    return found


def _runs(regions: Sequence[SpeechRegion]) -> Iterator[list[SpeechRegion]]:
    """Group the regions whose words follow on from one another, or that are left out for the same reason."""
    for (_, reason), group in groupby(regions, lambda region: (id(region.track), region.left_out)):
        run: list[SpeechRegion] = []
        for region in group:
            if run and not reason and region.words and run[-1].words and run[-1].words[1] != region.words[0]:
                yield run
                run = []
            run.append(region)
        yield run


def _cut(run: list[SpeechRegion], words: Sequence[Word]) -> Iterator[Stretch]:
    if run[0].left_out:
        yield Stretch(run[0].track, run[0].start, run[-1].end, left_out=run[0].left_out)
        return
    pauses = [np.inf, *(after.start - before.end for before, after in pairwise(run)), np.inf]
    places = [*(region.words[0] if region.words else 0 for region in run), run[-1].words[1] if run[-1].words else 0]
    turns = {index for index in range(int(places[0]) + 1, int(np.ceil(places[-1]))) if words[index].starts_turn}
    cuts = [
        at
        for at, (pause, place) in enumerate(zip(pauses, places, strict=True))
        if at in (0, len(run)) or (pause >= SHORTEST_PAUSE and place % 1 == 0) or place in turns
    ]
    voice_changes = {at for at in cuts[1:-1] if run[at].starts_turn}

    def has_turn(first: int, last: int) -> bool:
        return not turns.isdisjoint(range(int(places[first]) + 1, int(np.ceil(places[last]))))

    def cut_cost(at: int) -> float:
        word = words[int(places[at]) - 1] if words else None
        by_pause = 0.5 / min(pauses[at], 1)
        if word is None:
            return by_pause
        is_loose = run[at - 1].margins[1] < SURE_MARGIN
        return by_pause / 4 + (0 if word.ends_sentence else 2 if word.ends_clause else 5) + 10 * is_loose

    def clip_cost(first: int, last: int) -> float:
        seconds = run[last - 1].end - run[first].start + 2 * MARGIN
        faults = (
            (seconds > LONGEST or has_turn(first, last)) * seconds
            + 3 * len(voice_changes.intersection(range(first + 1, last)))
            + (seconds < SHORTEST)
            + (max(pauses[first + 1 : last], default=0) > LONGEST_PAUSE)
        )
        return 20 * faults + 2 * ((seconds - IDEAL) / IDEAL) ** 2

    best: dict[int, tuple[float, int]] = {0: (0.0, 0)}
    for index, last in enumerate(cuts[1:], start=1):
        near = [
            first for first in cuts[max(0, index - 60) : index - 1] if run[last - 1].end - run[first].start < LONGEST
        ]
        cost, first = min((best[first][0] + clip_cost(first, last), first) for first in (*near, cuts[index - 1]))
        best[last] = (cost + cut_cost(last), first)
    chosen = [len(run)]
    while chosen[-1]:
        chosen.append(best[chosen[-1]][1])
    for first, last in pairwise(chosen[::-1]):
        start, end = run[first].start, run[last - 1].end
        reason = NO_PAUSE if end - start > LONGEST else TOO_SHORT if end - start < SHORTEST / 2 else None
        reason = TWO_SPEAKERS if has_turn(first, last) else reason
        reason = BROKEN_OFF if places[first] % 1 or places[last] % 1 else reason
        doubt = np.average([s.doubt for s in run[first:last]], weights=[s.end - s.start for s in run[first:last]])
        said = range(int(places[first]), int(np.ceil(places[last])))
        loose = run[first].margins[0] < SURE_MARGIN, run[last - 1].margins[1] < SURE_MARGIN
        yield Stretch(run[0].track, start, end, said, left_out=reason, doubt=float(doubt), loose_edges=loose)
