"""A corpus's transcript file at one moment, and the one safe way to replace it."""

import hashlib
import os
import shutil
import uuid
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

from voxkiln.runtime.errors import InputError, VoxkilnError, first_line
from voxkiln.runtime.storage import replacing
from voxkiln.runtime.text.table import DELIMITERS
from voxkiln.train.corpus.columns import ID, TEXT, TableForm
from voxkiln.train.corpus.metadata import METADATA, Corpus, find_metadata, read_corpus
from voxkiln.train.corpus.options import MetadataOptions
from voxkiln.train.corpus.recordings import Recordings
from voxkiln.train.review.entries import Entry, entries_of
from voxkiln.train.studio.editing.cells import Cells
from voxkiln.train.studio.editing.lines import FileLines


class Conflict(VoxkilnError):
    """Another tab or another program has changed what this change is about."""


class Table:
    def __init__(self, folder: Path, options: MetadataOptions, file: Path, content: bytes, corpus: Corpus) -> None:
        self.folder, self.file, self.content, self.corpus = folder, file, content, corpus
        self._options = options
        self.entries = entries_of(corpus)
        self.digest = hashlib.sha256(content).hexdigest()

    @classmethod
    def read(cls, folder: Path, options: MetadataOptions) -> "Table":
        """A folder that does not exist, or that has neither rows nor recordings, is a new corpus."""
        file = find_metadata(folder, options.file)
        content = file.read_bytes() if file and file.is_file() else b""
        is_new = file is None and not options.file and not folder.is_file() and not Recordings(folder).all
        if is_new or (file and file.is_file() and not content.strip()):
            return cls(folder, options, file := file or folder / METADATA, content, _without_rows(file, options))
        try:
            corpus = read_corpus(folder, options)
        except InputError as error:
            cure = "" if file else "\nTo start a corpus, name a new folder. Recordings can then be dropped on the page."
            raise InputError(f"{error}{cure}") from None
        return cls(folder, options, corpus.metadata, content, corpus)

    @property
    def is_current(self) -> bool:
        return self.content == (self.file.read_bytes() if self.file.is_file() else b"")

    @property
    def form(self) -> TableForm:
        if self.corpus.form is None:
            raise InputError(read_only_reason(self.file))
        return self.corpus.form

    @cached_property
    def lines(self) -> FileLines:
        _ = self.form
        return FileLines.of(self.content, self._options.encoding)

    @cached_property
    def cells(self) -> Cells:
        return Cells(self.lines, self.form, self._options.quoting, {entry.id for entry in self.entries})

    def replaced(
        self, index: int, count: int, new: list[str], wanted: Sequence[Entry] | None, announce: Callable[[], None]
    ) -> "Table":
        """Put `new` in place of `count` lines, if those then read as `wanted` and every other row reads as before.

        `announce` is called when all that is left to do is one rename.
        """
        content = self.lines.spliced(index, count, new).content()
        table = Table(self.folder, self._options, self.file, content, self._as_read(content))
        self._require_only_this_change(table, range(index + 1, index + 1 + count), len(new), wanted)
        # The file may be a link, which has to stay one.
        with replacing(target := self.file.resolve()) as scratch:
            with scratch.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            shutil.copymode(target, scratch)
            announce()
            if not self.is_current:
                raise Conflict(f"{self.file.name} was changed by another program just now. Try again.")
        return table

    def _as_read(self, content: bytes) -> Corpus:
        """The corpus that `check` and `build` would read from this content."""
        if not content.strip():
            return _without_rows(self.file, self._options)
        trial = self.file.with_name(f".partial-{uuid.uuid4().hex[:8]}{self.file.suffix}")
        name = trial.relative_to(self.folder).as_posix() if trial.is_relative_to(self.folder) else trial
        try:
            trial.write_bytes(content)
            return read_corpus(self.folder, self._options.model_copy(update={"file": name}))
        except InputError as error:
            raise self._refusal(first_line(error).replace(str(trial), "it")) from None
        finally:
            trial.unlink(missing_ok=True)

    def _require_only_this_change(self, table: "Table", old: range, count: int, wanted: Sequence[Entry] | None) -> None:
        new = range(old.start, old.start + count)
        before = Counter(_content(entry) for entry in self.entries if entry.line not in old)
        after = Counter(_content(entry) for entry in table.entries if entry.line not in new)
        used = {(entry.id, entry.speaker) for entry in self.entries if not entry.rejected and entry.line not in old}
        still_used = {(entry.id, entry.speaker) for entry in table.entries if not entry.rejected}
        # Putting a row back may well reject its duplicate again.
        harmed = (used - still_used) if wanted is not None else set()
        if other := next(iter([*(before - after), *(after - before), *harmed]), None):
            raise self._refusal(f"the row {other[0]!r} would be read differently")
        if wanted is not None and self.entries and table.entries and table.corpus.form != self.form:
            raise self._refusal("its columns would be read differently")
        found = [entry for entry in table.entries if entry.line in new]
        if wanted is not None and list(map(_content, found)) != list(map(_content, wanted)):
            reason = next((entry.rejected for entry in found if entry.rejected), None)
            raise self._refusal(reason or "the row would not be read as it was written")

    def _refusal(self, reason: str) -> InputError:
        name = next(name for name, mark in DELIMITERS.items() if mark == self.form.delimiter)
        keys = f"metadata.delimiter={name} metadata.columns={','.join(self.form.roles)}"
        cure = "" if self._options.columns else f" If its columns are being misread, start the studio with {keys}."
        return InputError(f"{self.file.name} was left as it is, since after this change {reason}.{cure}")


def read_only_reason(file: Path) -> str:
    return (
        f"The studio cannot change this corpus, since its texts are in {file.name}, which is not a table of "
        f"delimited columns such as {METADATA}. You can listen and build here, and correct the texts in an editor."
    )


def _content(entry: Entry) -> tuple[str, str, str | None]:
    return entry.id, entry.text, entry.audio


def _without_rows(file: Path, options: MetadataOptions) -> Corpus:
    delimiter = DELIMITERS[options.delimiter or ("tab" if file.suffix == ".tsv" else "bar")]
    return Corpus(file, form=TableForm(delimiter, list(options.columns or (ID, TEXT))))
