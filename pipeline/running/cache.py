"""Stage results, stored under a key of everything that could change them."""

import importlib.util
import shutil
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from voxkiln.runtime.console import note
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.storage import digest, files_under, read_json, remembered_sha256, sha256, write_json

CODE_FOLDERS = ("configs", "convert", "eval", "export", "pipeline", "quantize", "runtime", "train")
ENTRY, WORKSPACE, IN_USE = "entry.json", "voxkiln-build-", ".in-use"
HASHING_THREADS = 8


@cache
def code_version() -> str:
    """A hash of all of voxkiln's files. Coarse, so that no edit can leave a stale result."""
    hashes = {}
    for name in CODE_FOLDERS:
        # Locate the package without importing it, since a plain install cannot import every package.
        spec = importlib.util.find_spec(f"voxkiln.{name}")
        assert spec is not None and spec.submodule_search_locations
        folder = Path(spec.submodule_search_locations[0])
        # Another process may be writing a compiled module there, under a temporary name.
        files = files_under(folder).items()
        hashes[name] = {name: sha256(path) for name, path in files if path.parent.name != "__pycache__"}
    return digest(hashes)


@contextmanager
def locked(path: Path, holder: str) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path)
    try:
        held = lock.acquire(blocking=False)
    except Timeout:
        note(f"  waiting for {holder}")
        held = lock.acquire()
    with held:
        yield


def entry_facts(entry: Path) -> dict[str, Any]:
    """The content of the entry's entry.json, or an empty dict if that is absent or damaged."""
    with suppress(InputError):
        if isinstance(facts := read_json(entry / ENTRY), dict):
            return facts
    return {}


class Cache:
    def __init__(self, root: Path) -> None:
        self.root = root

    def fingerprint(self, path: Path, ignoring: Path | None = None) -> str:
        """The hash of a file's or a folder's content, less anything under `ignoring`."""
        if path.is_file():
            return remembered_sha256(path)
        files = files_under(path)
        if ignoring is not None and ignoring != path and ignoring.is_relative_to(path):
            files = {name: file for name, file in files.items() if not file.is_relative_to(ignoring)}
        with ThreadPoolExecutor(HASHING_THREADS) as pool:
            return digest(dict(zip(files, pool.map(remembered_sha256, files.values()), strict=True)))

    def lock(self, key: str) -> AbstractContextManager[None]:
        return locked(self.root / "locks" / key, "another build of the same stage")

    def find(self, key: str) -> Path | None:
        """The stored folder, unless it is absent or no longer what was stored."""
        entry = self.root / "stages" / key
        if entry_facts(entry).get("content") != self.fingerprint(entry / "output"):
            return None
        # Pruning goes by the time of last use. That time cannot be updated in a cache that another user owns.
        with suppress(OSError):
            (entry / ENTRY).touch()
        return entry / "output"

    def store(self, key: str, stage: str, folder: Path) -> Path:
        """Move a finished folder in. The rename is atomic, so an entry is whole or absent."""
        entry = self.root / "stages" / key
        staged = folder.with_name(key)
        write_json(staged / ENTRY, {"stage": stage, "code": code_version(), "content": self.fingerprint(folder)})
        folder.rename(staged / "output")
        shutil.rmtree(entry, ignore_errors=True)
        entry.parent.mkdir(parents=True, exist_ok=True)
        staged.rename(entry)
        return entry / "output"

    @contextmanager
    def workspace(self) -> Iterator[Path]:
        """Scratch space on the cache's own disk, which is what makes the rename possible."""
        work = self.root / "work"
        work.mkdir(parents=True, exist_ok=True)
        with self.start_lock():
            self.sweep()
            folder = Path(tempfile.mkdtemp(prefix=WORKSPACE, dir=work))
            # The system releases it if this process is killed.
            in_use = FileLock(folder / IN_USE)
            in_use.acquire()
        try:
            yield folder
        finally:
            in_use.release()
            shutil.rmtree(folder, ignore_errors=True)

    def start_lock(self) -> AbstractContextManager[object]:
        """A lock that keeps any build from starting while it is held."""
        return FileLock(self.root / "locks" / "gate")

    def sweep(self) -> int:
        """Delete the workspaces of killed builds, and return how many builds are running. Hold `start_lock` first."""
        running = 0
        for folder in (self.root / "work").glob(f"{WORKSPACE}*"):
            try:
                with FileLock(folder / IN_USE, blocking=False):
                    pass
                shutil.rmtree(folder, ignore_errors=True)
            except OSError as error:
                # Timeout is an OSError. Any other OSError means a build that has just ended, or another user's build.
                running += isinstance(error, Timeout)
        return running
