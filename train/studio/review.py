"""A corpus as the studio has it open: its entries by key, kept in step with the files, and the lock for changing it."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from voxkiln.runtime.errors import InputError
from voxkiln.runtime.storage import cache_folder, digest
from voxkiln.train.corpus.metadata import METADATA, Corpus, Row, find_metadata
from voxkiln.train.review.entries import Entry, in_review_order
from voxkiln.train.review.saved_check import SavedCheck, content_digest, settings_digest
from voxkiln.train.review.sounds import stamp_of
from voxkiln.train.studio.editing.editor import Editor
from voxkiln.train.studio.editing.history import Change, History
from voxkiln.train.studio.editing.table import Conflict, Table, read_only_reason
from voxkiln.train.studio.findings import Findings
from voxkiln.train.studio.listener import Listener, Task
from voxkiln.train.studio.options import StudioOptions, checking_keys


class Review:
    def __init__(self, folder: Path, options: StudioOptions, keys: Mapping[str, str], history: History) -> None:
        self.folder, self.history, self._options, self._keys = folder, history, options, keys
        self.findings, self.lock = Findings(folder), threading.RLock()
        self.listener: Listener | None = None
        self.file = find_metadata(folder, options.metadata.file) or folder / METADATA
        # Why the transcript file cannot be read at the moment, and why a build would stop.
        self.problem: str | None = None
        self.stops: str | None = None
        self._table: Table | None = None
        self._file_stamp = stamp_of(str(self.file))
        # The digest of the transcript file that the entries are from.
        self.digest = content_digest(self.file)
        self._checked_digest: str | None = None
        self._changes = 0
        self._cached: tuple[int, dict[str, Entry]] = (-1, {})
        # Reading thousands of rows takes seconds, so that waits for the first change if the last check has them.
        if (check := self.take_saved_check()) and check.transcripts and check.transcripts == self.digest:
            self._show(check.entries, is_editable=check.is_editable)
        else:
            self._adopt(Table.read(folder, options.metadata))

    @property
    def version(self) -> int:
        """This counts up whenever an entry may have changed."""
        return self._changes + (self.listener.version if self.listener else 0)

    @property
    def read_only(self) -> str | None:
        return None if self._is_editable else read_only_reason(self.file)

    @property
    def has_unchecked_rows(self) -> bool:
        return not all(map(self.findings.knows, self._rows, self._stamps))

    @property
    def is_checked(self) -> bool:
        """Whether `check` has seen the corpus as it is now, which it needs to compare the clips with each other."""
        return not self._rows or (self._checked_digest == self.digest and not self.has_unchecked_rows)

    @property
    def changes(self) -> list[Change]:
        return self.history.in_force(self.digest)

    def entries(self) -> dict[str, Entry]:
        """By key, in the order of the review. A key is the id, with a number since ids can repeat."""
        with self.lock:
            if (version := self.version) != self._cached[0]:
                hearings = self.listener.hearings if self.listener else {}
                keys, counts = {}, Counter[tuple[str, bool]]()
                entries = list(self.findings.entries(self._rows, self._stamps, self.changes, hearings))
                for entry in entries:
                    counts[name := (entry.id, bool(entry.left_out))] += 1
                    keys[id(entry)] = f"{'out' if entry.left_out else 'row'}{counts[name]}:{entry.id}"
                self._cached = version, {keys[id(entry)]: entry for entry in in_review_order(entries)}
            return self._cached[1]

    def entry(self, key: str, seen: str | None = None) -> Entry:
        """`seen` is the text that the person was looking at."""
        if (entry := self.entries().get(key)) is None:
            raise Conflict("This clip was left out, taken back or recorded again elsewhere.")
        if seen is not None and seen != entry.text:
            raise Conflict(f"This text was changed elsewhere, and now reads: {entry.text}")
        return entry

    def key_of(self, row: Entry) -> str | None:
        """The key of the row with this id and text, or else of the same speech where it is left out."""
        return next((key for key, e in self.entries().items() if (e.id, e.text) == (row.id, row.text)), None)

    def take_saved_check(self) -> SavedCheck | None:
        """Use the last check's findings, if it was given the same keys."""
        check = SavedCheck.load(self.folder, self._keys)
        if check is None or check.settings != settings_digest(checking_keys(self._keys)):
            return None
        with self.lock:
            self.findings.learn(check)
            self._checked_digest, self.stops = check.transcripts, check.stops
            self._changes += 1
        return check

    def follow_file(self, *, always: bool = False) -> None:
        """Read the transcript file again if another program has written it."""
        with self.lock:
            if (stamp := stamp_of(str(self.file))) == self._file_stamp and not always:
                return
            self._file_stamp = stamp
            try:
                self.history.read()
                self._adopt(Table.read(self.folder, self._options.metadata))
            except (InputError, OSError) as error:
                self.problem = str(error)

    @contextmanager
    def editing(self) -> Iterator[Editor]:
        """The corpus as it is on the disk now, while no other tab or studio can change it."""
        (locks := cache_folder() / "locks").mkdir(parents=True, exist_ok=True)
        with self.lock, FileLock(locks / digest(["studio", str(self.folder.resolve())])):
            self.history.read()
            self._changes += 1
            if self._table is None or not self._table.is_current:
                self._adopt(Table.read(self.folder, self._options.metadata))
            assert self._table is not None
            editor = Editor(self._table, self.history)
            try:
                yield editor
            finally:
                self._adopt(editor.table)
                self._file_stamp = stamp_of(str(self.file)) if editor.table.is_current else ""

    def examine(self, entry: Entry, read: Callable[[str], str] | None, earlier: Entry | None = None) -> None:
        """Find out at once whether training takes a new or changed row, and how long it is."""
        if not entry.audio:
            return
        # It loads ONNX Runtime, which the studio does not need in order to open.
        from voxkiln.train.corpus.screening import screen

        row = Row(1, entry.id, entry.text, Path(entry.audio), entry.speaker)
        found = screen(Corpus(self.file, [row]), self._options.audio, read)
        seconds = next((clip.samples / found.sample_rate for clip in found.accepted), None)
        rejected = next((rejection.reason for rejection in found.rejected), None)
        with self.lock:
            self.findings.learn_row(replace(entry, seconds=seconds, rejected=rejected), stamp_of(entry.audio), earlier)
            if self.listener and earlier:
                self.listener.compare_again(Task(entry, entry.id in self._takes()))
            self._changes += 1

    def unheard(self) -> list[Task]:
        """The rows that Whisper has yet to hear or to compare: the newest takes first, then the doubtful ones."""
        with self.lock:
            hearings, takes = self.listener.hearings if self.listener else {}, self._takes()
            stamps = {row.audio: stamp for row, stamp in zip(self._rows, self._stamps, strict=True)}
            # Of two rows with one recording, the second is rejected.
            rows = {e.audio: e for e in sorted(self.entries().values(), key=lambda e: not e.rejected) if not e.left_out}
            waiting = (
                row
                for audio, row in rows.items()
                if audio and not ((was := hearings.get(audio)) and was.text == row.text and was.stamp == stamps[audio])
            )
            return [Task(row, row.id in takes) for row in sorted(waiting, key=lambda row: -takes.get(row.id, 0))]

    def _takes(self) -> dict[str, int]:
        return {change.id: change.number for change in self.changes if change.action == "record"}

    def _adopt(self, table: Table) -> None:
        self._table, self.file, self.problem = table, table.file, None
        self.digest = table.digest if table.file.is_file() else None
        self._show(table.entries, is_editable=table.corpus.form is not None)

    def _show(self, rows: list[Entry], *, is_editable: bool) -> None:
        self._rows, self._is_editable = rows, is_editable
        self._stamps = [stamp_of(row.audio) for row in rows]
        self._changes += 1
