"""The changes that a person can make to a corpus. None of them deletes or overwrites a recording."""

import os
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

from voxkiln.runtime import Speech
from voxkiln.runtime.audio.files import READABLE_SUFFIXES, read_audio, write_audio
from voxkiln.runtime.errors import InputError
from voxkiln.train.corpus.columns import ID, SPEAKER, TEXT
from voxkiln.train.corpus.metadata import LEFT_OUT, LONGEST_TEXT
from voxkiln.train.review.entries import Doubt, Entry
from voxkiln.train.studio.editing.history import Action, Change, History
from voxkiln.train.studio.editing.table import Conflict, Table


class Editor:
    """Makes changes to `table`, which is then the new table. The caller holds the corpus's lock."""

    def __init__(self, table: Table, history: History) -> None:
        self.table, self._history = table, history
        _ = table.form
        if not table.file.exists():
            # With this file, a folder that holds only a first take is still a corpus.
            table.folder.mkdir(parents=True, exist_ok=True)
            table.file.touch()
        # A kill during a save leaves the copy that was being written.
        for copy in table.file.parent.glob(f".partial-????????{table.file.suffix}"):
            copy.unlink()
        if number := history.never_made(table.digest):
            self._withdraw(number)

    def set_text(self, row: Entry, text: str) -> Entry:
        changed = replace(row, text=tidied(text))
        if changed.text != row.text:
            self._change_row(row, changed, {TEXT: changed.text}, self._about(changed, "edit", f"Changed {row.id}"))
        return changed

    def leave_out(self, row: Entry) -> None:
        assert row.line is not None
        change = self._about(row, "leave out", f"Left {row.id} out")
        self._make(change, row.line - 1, self.table.cells.lines_of(row.line), [], [])

    def approve(self, row: Entry) -> None:
        self._history.add(self._about(row, "approve", f"Marked {row.id} as fine"))

    def record(self, speech: Speech, text: str, speaker: str | None, doubts: Sequence[Doubt]) -> Entry:
        names = (f"take-{number:04}" for number in count(1))
        take = self._stored(speech, names, Entry("", tidied(text), None, speaker=speaker, doubts=tuple(doubts)))
        self._append([take], self._about(take, "record", f"Recorded {take.id}"))
        return take

    def record_again(self, row: Entry, speech: Speech, text: str, doubts: Sequence[Doubt]) -> Entry:
        """The row gets a new id, for a new file. The earlier recording stays where it is."""
        base = re.sub(r"-r\d+$", "", _file_name(row))
        names = (f"{base}-r{number}" for number in count(2))
        take = self._stored(speech, names, replace(row, text=tidied(text), doubts=tuple(doubts)))
        values = {ID: take.id} | ({TEXT: take.text} if take.text != row.text else {})
        self._change_row(row, take, values, self._about(take, "record", f"Recorded {row.id} again"))
        return take

    def put_back(self, removal: Change) -> None:
        """Restore a row that was left out, as it was typed and where it stood."""
        change = Change(action="take back", summary=f"Took {removal.id} back", id=removal.id)
        self._make(change, self._place_of(removal), [], removal.before, None)

    def take_back(self, speech: Entry, text: str, speaker: str | None) -> Entry:
        """Make a row of speech that `segment` left out."""
        clip = self._copied(replace(speech, text=tidied(text), speaker=speaker))
        change = self._about(speech, "take back", f"Took {speech.id} back")
        self._append([clip], change)
        return clip

    def add_clips(self, clips: Sequence[Entry], source: str) -> list[Entry]:
        """Copy clips from elsewhere into the corpus, as one change."""
        copies = [self._copied(clip) for clip in clips]
        self._append(copies, Change(action="import", summary=f"Added the clips of {source}"))
        return copies

    def undo(self, change: Change) -> None:
        undoing = Change(action="undo", summary=f"Undid: {change.summary}", undoes=change.number)
        if not change.before and not change.after:
            return self._history.add(undoing)
        index = self.table.lines.find(change.after, change.index) if change.after else self._place_of(change)
        is_back = not change.after and any(entry.id == change.id for entry in self.table.entries)
        if index is None or is_back:
            # It is struck off all the same, so that the changes before it can be reached.
            self._history.add(undoing)
            raise Conflict(f"This cannot be undone, since another program has changed the row: {change.summary}.")
        return self._make(undoing, index, change.after, change.before, None)

    def _place_of(self, removal: Change) -> int:
        lines = self.table.lines
        above = None if removal.above is None else lines.find([removal.above], removal.index - 1)
        # Any other place than these could be inside a quoted cell, or above the header.
        return 0 if removal.index == 0 else len(lines.lines) if above is None else above + 1

    def _change_row(self, row: Entry, changed: Entry, values: dict[str, str], change: Change) -> None:
        assert row.line is not None
        after = self.table.cells.changed_row(row.line, values).split("\n")
        self._make(change, row.line - 1, self.table.cells.lines_of(row.line), after, [changed])

    def _append(self, rows: Sequence[Entry], change: Change) -> None:
        lines = [self.table.cells.new_row({ID: row.id, TEXT: row.text, SPEAKER: row.speaker or ""}) for row in rows]
        self._make(change, len(self.table.lines.lines), [], lines, rows)

    def _make(
        self, change: Change, index: int, before: list[str], after: list[str], wanted: Sequence[Entry] | None
    ) -> None:
        above = self.table.lines.lines[index - 1] if index else None
        facts = {"before": before, "after": after, "index": index, "above": above, "base": self.table.digest}
        change, announced = change.model_copy(update=facts), len(self._history.changes)
        try:
            self.table = self.table.replaced(index, len(before), after, wanted, lambda: self._history.add(change))
        except Conflict:
            self._withdraw(self._history.changes[announced].number)
            raise

    def _withdraw(self, number: int) -> None:
        self._history.add(Change(action="undo", summary="The last change was never made", undoes=number))

    def _about(self, row: Entry, action: Action, summary: str) -> Change:
        audio = row.audio and os.path.relpath(row.audio, self.table.folder)
        doubts = list(row.doubts) if action == "record" else []
        return Change(action=action, summary=summary, id=row.id, text=row.text, audio=audio, doubts=doubts)

    def _copied(self, clip: Entry) -> Entry:
        assert clip.audio is not None
        # An id that ends in -machine says that Whisper wrote the text, so a number goes in front.
        names = (f"{number}-{_file_name(clip)}" if number > 1 else _file_name(clip) for number in count(1))
        return self._stored(Speech(*read_audio(Path(clip.audio))), names, clip)

    def _stored(self, speech: Speech, names: Iterable[str], row: Entry) -> Entry:
        """Save a recording under the first free name, beside the speaker's others and with an id like theirs."""
        rows = [
            other
            for other in self.table.corpus.rows
            if other.audio.is_relative_to(self.table.folder) and other.audio.parent.name != LEFT_OUT
        ]
        like = max(
            reversed(rows), key=lambda other: (other.line == row.line, other.speaker == row.speaker), default=None
        )
        folder = like.audio.parent if like else self.table.folder / "wavs"
        taken = {path.stem.casefold() for path in (*folder.glob("*"), *(Path(e.id) for e in self.table.entries))}
        name = next(name for name in names if name.casefold() not in taken)
        write_audio(audio := folder / f"{name}.wav", speech.samples, speech.sample_rate)
        with audio.open("r+b") as file:
            os.fsync(file.fileno())
        prefix = re.sub(r"[^/\\]*$", "", like.id) if like else ""
        suffix = ".wav" if like and like.id.lower().endswith(READABLE_SUFFIXES) else ""
        speaker = row.speaker or (like.speaker if like else None)
        return replace(row, id=prefix + name + suffix, audio=str(audio), speaker=speaker, left_out=None, rejected=None)


def tidied(text: str) -> str:
    """The text as a corpus reader would give it."""
    text = unicodedata.normalize("NFC", " ".join(re.sub(r"[\x00-\x1f\ufeff\ud800-\udfff]", " ", text).split()))
    if not text:
        raise InputError("The text is empty. Write what the clip says, or leave the clip out.")
    if len(text) > LONGEST_TEXT:
        raise InputError(f"The text has {len(text)} characters, which is more than any clip can say.")
    return text


def _file_name(row: Entry) -> str:
    return re.sub(r"[^\w-]+", "_", Path(row.audio or row.id).stem)[-60:] or "take"
