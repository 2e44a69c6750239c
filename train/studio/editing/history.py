"""The list of the studio's changes to a corpus. It holds the text of each row that was changed or left out."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from voxkiln.train.review.entries import Doubt

HISTORY = ".studio-history.jsonl"
Action = Literal["edit", "record", "leave out", "take back", "import", "approve", "undo", "language"]


class Change(BaseModel):
    # Its line in the history, which is given when the history is read.
    number: int = 0
    action: Action
    summary: str
    # The lines of the transcript file that gave way to others, their index, and the line above them.
    before: list[str] = []
    after: list[str] = []
    index: int = 0
    above: str | None = None
    # The digest of the transcript file that the change was made to.
    base: str | None = None
    undoes: int | None = None
    # The row that the change is about. Its recording's path is relative to the corpus folder.
    id: str = ""
    text: str = ""
    audio: str | None = None
    doubts: list[Doubt] = []


class History:
    """A file that is only ever appended to. A change is written here before it is made."""

    def __init__(self, folder: Path) -> None:
        self.file = folder / HISTORY
        self.changes: list[Change] = []
        self.read()

    def read(self) -> None:
        changes = []
        for number, line in enumerate(self._content().split(b"\n"), start=1):
            # A kill or a full disk leaves half a line, for a change that was never made.
            with suppress(ValidationError):
                changes.append(Change.model_validate_json(line).model_copy(update={"number": number}))
        self.changes = changes

    def add(self, change: Change) -> None:
        torn = self._content()[-1:] not in (b"", b"\n")
        with self.file.open("ab") as file:
            file.write(b"\n" * torn + change.model_dump_json(exclude_defaults=True).encode() + b"\n")
            file.flush()
            os.fsync(file.fileno())
        self.read()

    def in_force(self, transcripts: str | None) -> list[Change]:
        """The changes that were made and not undone, oldest first. `transcripts` is the transcript file's digest."""
        undone, standing = {self.never_made(transcripts)}, []
        for change in reversed(self.changes):
            if change.number not in undone:
                undone.add(change.undoes)
                standing += [change] * (change.action != "undo")
        return standing[::-1]

    def never_made(self, transcripts: str | None) -> int | None:
        """The last change's number, if the studio was stopped between writing it here and making it."""
        last = self.changes[-1] if self.changes else None
        return last.number if last and last.base and last.base == transcripts else None

    @property
    def language(self) -> str | None:
        return next((change.text for change in reversed(self.changes) if change.action == "language"), None)

    def _content(self) -> bytes:
        return self.file.read_bytes() if self.file.is_file() else b""
