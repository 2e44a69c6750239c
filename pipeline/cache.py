"""Stage results, stored under a key of everything that could change them."""

import importlib
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from pathlib import Path

from filelock import FileLock, Timeout

from voxkiln.runtime.console import note
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.storage import digest, files_under, read_json, sha256, write_json

CODE_FOLDERS = ("configs", "convert", "eval", "export", "pipeline", "quantize", "runtime", "train")
# Below this, hashing a file is about as quick as looking its hash up.
REMEMBER_FROM_BYTES = 1 << 20
# A file written this recently could change again without its time stamp moving.
SETTLED_AFTER_SECONDS = 2


@cache
def code_version() -> str:
    """A hash of all of voxkiln's files. Coarse, so that no edit can leave a stale result."""
    hashes = {}
    for name in CODE_FOLDERS:
        folder = Path(importlib.import_module(f"voxkiln.{name}").__path__[0])
        hashes[name] = {name: sha256(path) for name, path in files_under(folder).items() if path.suffix != ".pyc"}
    return digest(hashes)


@contextmanager
def locked(path: Path, holder: str) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        note(f"  waiting for {holder}")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


class Cache:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._hashes: dict[tuple[int, ...], str] = {}

    def fingerprint(self, path: Path, ignoring: Path | None = None) -> str:
        """The hash of a file's or a folder's content, less anything under `ignoring`."""
        if path.is_file():
            return self._file_hash(path)
        files = files_under(path)
        if ignoring is not None and ignoring != path and ignoring.is_relative_to(path):
            files = {name: file for name, file in files.items() if not file.is_relative_to(ignoring)}
        return digest({name: self._file_hash(file) for name, file in files.items()})

    def lock(self, key: str) -> AbstractContextManager[None]:
        return locked(self.root / "locks" / key, "another build of the same stage")

    def find(self, key: str) -> Path | None:
        """The stored folder, unless it is absent or no longer what was stored."""
        entry = self.root / "stages" / key
        try:
            intact = read_json(entry / "entry.json").get("content") == self.fingerprint(entry / "output")
        except InputError:
            return None
        return entry / "output" if intact else None

    def store(self, key: str, stage: str, folder: Path) -> Path:
        """Move a finished folder in. The rename is atomic, so an entry is whole or absent."""
        entry = self.root / "stages" / key
        staged = folder.with_name(key)
        write_json(staged / "entry.json", {"stage": stage, "content": self.fingerprint(folder)})
        folder.rename(staged / "output")
        shutil.rmtree(entry, ignore_errors=True)
        entry.parent.mkdir(parents=True, exist_ok=True)
        staged.rename(entry)
        return entry / "output"

    @contextmanager
    def workspace(self) -> Iterator[Path]:
        """Scratch space on the cache's own disk, which is what makes the rename possible."""
        (self.root / "work").mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.root / "work", ignore_cleanup_errors=True) as folder:
            yield Path(folder)

    def _file_hash(self, path: Path) -> str:
        status = path.stat()
        if time.time() - status.st_ctime < SETTLED_AFTER_SECONDS:
            return sha256(path)
        identity = (status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        if identity not in self._hashes:
            large = status.st_size >= REMEMBER_FROM_BYTES
            self._hashes[identity] = self._remembered_hash(path, digest(identity)) if large else sha256(path)
        return self._hashes[identity]

    def _remembered_hash(self, path: Path, identity: str) -> str:
        memo = self.root / "hashes" / identity
        try:
            return str(read_json(memo))
        except InputError:
            write_json(memo, value := sha256(path))
            return value
