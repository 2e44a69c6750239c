"""Put together all that is known about a corpus's rows: from `check`, `segment`, Whisper and the studio's history."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from os.path import normpath
from pathlib import Path

from voxkiln.runtime.console import warn
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.options import read_as
from voxkiln.train.review.entries import TRANSCRIPT, Doubt, Entry
from voxkiln.train.review.saved_check import SavedCheck
from voxkiln.train.review.segmented import Account
from voxkiln.train.studio.editing.history import Change
from voxkiln.train.studio.listener import Hearing

# These doubts are about the recording, so they outlast a correction of its text.
ABOUT_THE_AUDIO = {"clipped", "level", "low sample rate", "duplicate audio", "no speech"}
LEFT_OUT_BY_HAND = "in the studio"

# A row's id, text and recording, and the recording's stamp.
Identity = tuple[str, str, str | None, str]


class Findings:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._checked: dict[Identity, Entry] = {}
        self._segmented: list[Entry] = []
        self.read_accounts()

    def read_accounts(self) -> None:
        """Each recording that was segmented into the corpus left a segments.json, numbered after the first."""
        self._segmented = []
        for file in sorted([*self._folder.glob("segments.json"), *self._folder.glob("segments.[0-9]*.json")]):
            try:
                self._segmented += read_as(Account, file, "an account of segmenting").entries(self._folder)
            except InputError as error:
                warn(f"{error} What it left out is not shown.")

    def learn(self, check: SavedCheck) -> None:
        unread = set(check.unread_lines)
        pairs = zip(check.entries, check.stamps, strict=True)
        self._checked |= {_identity(entry, stamp): entry for entry, stamp in pairs if entry.line not in unread}

    def learn_row(self, entry: Entry, stamp: str, earlier: Entry | None = None) -> None:
        """`earlier` is the same row before its text was corrected."""
        kept = tuple(doubt for doubt in earlier.doubts if doubt.kind in ABOUT_THE_AUDIO) if earlier else ()
        row = replace(entry, doubts=kept, heard=earlier.heard if earlier else None, left_out=None)
        self._checked.setdefault(_identity(entry, stamp), row)

    def knows(self, row: Entry, stamp: str) -> bool:
        return bool(row.rejected) or _identity(row, stamp) in self._checked

    def entries(
        self, rows: Sequence[Entry], stamps: Sequence[str], changes: Sequence[Change], hearings: Mapping[str, Hearing]
    ) -> Iterator[Entry]:
        """The rows with their findings, and then what is left out."""
        approved = {(change.id, change.text) for change in changes if change.action == "approve"}
        takes = {change.id: change.doubts for change in changes if change.action == "record"}
        segmented = {entry.audio: entry for entry in self._segmented}
        for row, stamp in zip(rows, stamps, strict=True):
            known = row if row.rejected else self._checked.get(_identity(row, stamp), row)
            heard, doubts = known.heard, [*takes.get(row.id, ()), *known.doubts]
            if cut := segmented.get(row.audio):
                heard = heard or cut.heard
                doubts += cut.doubts if cut.text == row.text else ()
            if (hearing := hearings.get(row.audio or "")) and hearing.stamp == stamp and hearing.heard is not None:
                heard = hearing.heard
                if hearing.text == row.text and hearing.disagreement:
                    doubts.append(Doubt(TRANSCRIPT, hearing.disagreement))
            found = () if (row.id, row.text) in approved else _without_repeats(doubts)
            if not cut and (row.line, row.speaker, heard, found) == (
                known.line,
                known.speaker,
                known.heard,
                known.doubts,
            ):
                yield known
            else:
                origin = cut.origin if cut else None
                yield replace(known, line=row.line, speaker=row.speaker, heard=heard, doubts=found, origin=origin)
        yield from self._left_out(rows, changes)

    def _left_out(self, rows: Sequence[Entry], changes: Sequence[Change]) -> Iterator[Entry]:
        for removal in removals(rows, changes).values():
            audio = removal.audio and normpath(self._folder / removal.audio)
            yield Entry(removal.id, removal.text, audio, left_out=LEFT_OUT_BY_HAND)
        taken = {change.audio and normpath(self._folder / change.audio) for change in changes}
        taken |= {row.audio for row in rows}
        yield from (entry for entry in self._segmented if entry.left_out and entry.audio not in taken)


def removals(rows: Iterable[Entry], changes: Iterable[Change]) -> dict[str, Change]:
    """The changes that left out the rows which are still out, by the rows' ids."""
    out: dict[str, Change] = {}
    for change in changes:
        if change.action == "leave out":
            out[change.id] = change
        elif change.action == "take back":
            out.pop(change.id, None)
    present = {(row.id, row.text) for row in rows} if out else set()
    return {clip_id: change for clip_id, change in out.items() if (clip_id, change.text) not in present}


def _identity(entry: Entry, stamp: str) -> Identity:
    return entry.id, entry.text, entry.audio, stamp


def _without_repeats(doubts: Sequence[Doubt]) -> tuple[Doubt, ...]:
    """Two sources may find the same fault, and the first is kept. Only `segment` has several doubts of one kind."""
    first: dict[str, Doubt] = {}
    for doubt in doubts:
        topic = doubt.detail if doubt.kind == "segmenting" else doubt.kind
        first.setdefault(TRANSCRIPT if topic.startswith("Whisper heard") else topic, doubt)
    return tuple(first.values())
