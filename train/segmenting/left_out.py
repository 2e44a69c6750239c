"""Speech that is in no clip, in a form in which a person can take it back: short enough, and with its words."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from voxkiln.eval.side_by_side import side_by_side
from voxkiln.runtime import Speech
from voxkiln.runtime.console import progress
from voxkiln.train.segmenting import cutting
from voxkiln.train.segmenting.cutting import Stretch


def in_clip_lengths(stretches: Sequence[Stretch]) -> Iterator[Stretch]:
    """Cut each long stretch that has no words at its pauses, as if it were a recording without a text."""
    for stretch in stretches:
        if not stretch.left_out or stretch.words or stretch.end - stretch.start <= cutting.LONGEST:
            yield stretch
            continue
        regions = [each for each in cutting.speech_regions([stretch.track]) if stretch.start < each.end]
        for piece in cutting.stretches([each for each in regions if each.start < stretch.end], []):
            yield replace(stretch, start=max(piece.start, stretch.start), end=min(piece.end, stretch.end), doubts=[])


def hear_left_out(stretches: Sequence[Stretch], hear: Callable[[Speech], str]) -> None:
    unheard = [stretch for stretch in stretches if stretch.left_out and stretch.heard is None]
    heard = side_by_side(lambda s: hear(Speech(s.track.audio(s.start, s.end), s.track.sample_rate)), unheard)
    for stretch, words in zip(unheard, progress(heard, "listening to what is left out", len(unheard)), strict=True):
        stretch.heard = words
