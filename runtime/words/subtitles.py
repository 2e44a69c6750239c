"""Subtitles from word times: SubRip, WebVTT, or JSON with every word and phoneme."""

import html
import json
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from pathlib import Path

from voxkiln.runtime.errors import InputError
from voxkiln.runtime.storage import replacing
from voxkiln.runtime.text.splitting import CLAUSE_END, NORMALISED_SENTENCE_END
from voxkiln.runtime.words import Timing, Word

SUFFIXES = (".srt", ".vtt", ".json")
# The usual limits in broadcasting: two lines of this many columns, shown for at most this many seconds.
LINE_COLUMNS, LONGEST_SECONDS = 42, 7.0
# A longer silence ends a cue. A cue stays this long after its last word, unless the next one starts.
SILENCE_SECONDS, LINGER_SECONDS = 0.5, 0.3


@dataclass(frozen=True)
class _Cue:
    start: float
    end: float
    text: str


def check_subtitles(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES or path.is_dir():
        raise InputError(f"Cannot write subtitles to {path}. Name a file ending in {', '.join(SUFFIXES)}.")


def write_subtitles(path: Path, timing: Timing, seconds: float) -> None:
    """`seconds` is the length of the speech."""
    check_subtitles(path)
    if path.suffix.lower() == ".json":
        content = json.dumps(timing.as_json(), ensure_ascii=False) + "\n"
    else:
        content = (_subrip if path.suffix.lower() == ".srt" else _webvtt)(list(_cues(timing.words, seconds)))
    with replacing(path) as scratch:
        scratch.write_bytes(content.encode(errors="replace"))


def _subrip(cues: list[_Cue]) -> str:
    # SubRip has no escapes. A zero-width space keeps a player from taking the user's text for a tag or a time line.
    texts = (re.sub(r"([<{](?=\S)|--(?=>))", "\\1\u200b", cue.text) for cue in cues)
    blocks = zip(range(1, len(cues) + 1), cues, texts, strict=True)
    return "".join(f"{number}\n{_times(cue).replace('.', ',')}\n{text}\n\n" for number, cue, text in blocks)


def _webvtt(cues: list[_Cue]) -> str:
    return "WEBVTT\n\n" + "".join(f"{_times(cue)}\n{html.escape(cue.text, quote=False)}\n\n" for cue in cues)


def _times(cue: _Cue) -> str:
    clocks = (round(seconds * 1000) for seconds in (cue.start, cue.end))
    return " --> ".join(f"{ms // 3_600_000:02}:{ms // 60_000 % 60:02}:{ms % 60_000 / 1000:06.3f}" for ms in clocks)


def _cues(words: Sequence[Word], seconds: float) -> Iterator[_Cue]:
    cuts = [place for place, pair in enumerate(pairwise(words), start=1) if _ends_a_cue(*pair)]
    groups = [part for start, end in pairwise([0, *cuts, len(words)]) for part in _fitted(words[start:end]) if part]
    for group, following in zip(groups, [*(group[0].start for group in groups[1:]), seconds], strict=False):
        lines = [group] if _columns(group) <= LINE_COLUMNS or len(group) == 1 else _halves(group)
        text = "\n".join("".join(word.caption for word in line).strip() for line in lines)
        yield _Cue(group[0].start, min(group[-1].end + LINGER_SECONDS, following), text)


def _ends_a_cue(word: Word, following: Word) -> bool:
    ends_a_sentence = bool(NORMALISED_SENTENCE_END.search(word.caption, len(word.text)))
    return ends_a_sentence or following.starts_paragraph or following.start - word.end > SILENCE_SECONDS


def _fitted(words: Sequence[Word]) -> Iterator[Sequence[Word]]:
    """Halve a sentence until each part fits a cue."""
    if len(words) > 1 and (
        words[-1].end - words[0].start > LONGEST_SECONDS or max(map(_columns, _halves(words))) > LINE_COLUMNS
    ):
        for half in _halves(words, clause_bonus=_columns(words) / 4):
            yield from _fitted(half)
    else:
        yield words


def _halves(words: Sequence[Word], clause_bonus: float = 0) -> tuple[Sequence[Word], Sequence[Word]]:
    """Cut near the middle. The end of a clause counts as being `clause_bonus` columns nearer than it is."""
    ends = list(accumulate(_columns([word]) for word in words))

    def distance(place: int) -> float:
        return abs(ends[place] - ends[-1] / 2) - clause_bonus * bool(CLAUSE_END.search(words[place].caption))

    cut = min(range(len(words) - 1), key=distance) + 1
    return words[:cut], words[cut:]


def _columns(words: Sequence[Word]) -> int:
    return sum(1 + (unicodedata.east_asian_width(letter) in "WF") for word in words for letter in word.caption)
