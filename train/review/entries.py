"""What a review says about one clip, and the order in which the clips are shown."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from os.path import normpath
from pathlib import Path
from typing import Literal, NamedTuple

from voxkiln.train.corpus.metadata import Corpus

Status = Literal["doubtful", "rejected", "left out", "fine"]
STATUSES: tuple[Status, ...] = ("doubtful", "rejected", "left out", "fine")
TRANSCRIPT = "transcript"
_COMPARE = "Listen, and make the text say exactly what is spoken."
# What to do about each kind of doubt. The kinds that harm a voice most come first.
ADVICE = {
    "misfit": "The texts may have slipped by a row. Listen to a few, and move the texts back to their recordings.",
    TRANSCRIPT: f"{_COMPARE} Whisper makes mistakes too.",
    "segmenting": _COMPARE,
    "no speech": "Leave it out, unless somebody does speak in it.",
    "stage direction": "Remove the words that are not spoken from the text.",
    "duplicate audio": "Leave one of the two rows out.",
    "speaking rate": _COMPARE,
    "clipped": "Record it again with the microphone turned down, or leave it out.",
    "silence": "Record it again, and check that the right microphone is chosen.",
    "cut off": "Record it again, with a short pause before and after the sentence.",
    "noise": "Record it again in a quieter room, or closer to the microphone.",
    "quiet": "Record it again closer to the microphone, or with the microphone turned up.",
    "level": "Leave it out if it sounds unlike the other clips.",
    "reserved symbol": "Write the word without that symbol.",
    "low sample rate": "Use a better copy of the recording, if there is one.",
    "duplicate text": "Keep both if they are two readings. Otherwise, correct the text.",
}
_OTHER_ADVICE = "Listen, and correct the text or leave the clip out."
_RANKS = {kind: rank for rank, kind in enumerate(ADVICE)}


class Doubt(NamedTuple):
    kind: str
    detail: str


@dataclass(frozen=True, slots=True)
class Entry:
    """A row of the transcript file, or speech that is in no row."""

    id: str
    text: str
    # The recording's absolute path, if there is one. A review of thousands of rows opens sooner without Path objects.
    audio: str | None
    line: int | None = None
    speaker: str | None = None
    seconds: float | None = None
    # What Whisper heard, if it has listened.
    heard: str | None = None
    doubts: tuple[Doubt, ...] = ()
    # Why training rejects the row.
    rejected: str | None = None
    # Why the speech is in no row.
    left_out: str | None = None
    # Where in a long recording it was cut from.
    origin: str | None = None

    @property
    def status(self) -> Status:
        return "left out" if self.left_out else "rejected" if self.rejected else "doubtful" if self.doubts else "fine"

    @property
    def advice(self) -> str | None:
        if self.left_out:
            return "If it is good speech, take it back with the words that it says." if self.audio else None
        if self.rejected and not self.audio:
            return "Put its recording in the corpus, record it, or leave the row out."
        if self.rejected:
            return "Correct the text, or record it again." if self.text else "Listen, and write what it says."
        return ADVICE.get(min(self.doubts, key=_rank).kind, _OTHER_ADVICE) if self.doubts else None


def _rank(doubt: Doubt) -> int:
    return _RANKS.get(doubt.kind, _RANKS["clipped"])


def in_review_order(entries: Iterable[Entry]) -> list[Entry]:
    """The most doubtful clips come first. Otherwise the entries keep their order."""
    return sorted(entries, key=lambda entry: (STATUSES.index(entry.status), min(map(_rank, entry.doubts), default=0)))


def entries_of(corpus: Corpus) -> list[Entry]:
    """An entry for each row in the file's order, with only what reading the file reveals."""

    def entries() -> Iterator[Entry]:
        for row in corpus.rows:
            yield Entry(row.id, row.text, _absolute(row.audio), row.line, row.speaker)
        for rejection in corpus.rejected:
            text, audio = corpus.rejected_content.get(rejection.line, ("", None))
            yield Entry(rejection.id, text, _absolute(audio), rejection.line, rejected=rejection.reason)

    return sorted(entries(), key=lambda entry: entry.line or 0)


def _absolute(path: Path | None) -> str | None:
    return normpath(path.absolute()) if path else None
