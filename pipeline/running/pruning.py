"""What lies in the cache folder, and which of it is no longer worth keeping."""

import re
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from voxkiln.pipeline.running.cache import ENTRY, WORKSPACE, Cache, code_version, entry_facts
from voxkiln.runtime.errors import InputError

DAY = 86400
# Each kind's folder, and the glob pattern of the entries in it.
KINDS = {
    "stages": "*",
    "features": "*/*",
    "scores": "*/*",
    "reviews": "*",
    "references": "*",
    "u16": "*",
    "native": "*",
    "plans": "*",
    "loudness": "*",
    "hashes": "*",
    "work": "*",
}
# VOXKILN_CACHE could be a folder that also holds a user's own `work` or `scores`.
_OURS = re.compile(rf"[0-9a-f]{{32,64}}(\.\w+)?|\.partial-[0-9a-f]{{8}}(\.\w+)?|{WORKSPACE}\w+")


@dataclass(frozen=True)
class CacheEntry:
    kind: str
    path: Path
    bytes: int
    idle_days: float
    # Only a stage's result has a stage name, and only a stage's result can be known to be outdated.
    stage: str | None
    outdated: bool

    def delete(self) -> None:
        if self.path.is_dir():
            shutil.rmtree(self.path)
        else:
            self.path.unlink(missing_ok=True)


def entries(cache: Cache, kinds: Iterable[str] = KINDS) -> Iterator[CacheEntry]:
    for kind in kinds:
        for path in sorted((cache.root / kind).glob(KINDS[kind])):
            # A running build's files come and go.
            with suppress(FileNotFoundError):
                if _OURS.fullmatch(path.name):
                    yield _entry(kind, path)


def _entry(kind: str, path: Path) -> CacheEntry:
    if path.is_file():
        status = path.stat()
        return CacheEntry(kind, path, status.st_size, _days_since(max(status.st_atime, status.st_mtime)), None, False)
    facts = entry_facts(path)
    # Links are not followed: what they lead to is not the cache's.
    # Stages share their unchanged files as hard links, so each counts only its share of such a file.
    files = (inner.lstat() for inner in path.rglob("*") if not inner.is_dir())
    size = sum(file.st_size // file.st_nlink for file in files)
    used = (path / ENTRY if facts else path).stat().st_mtime
    outdated = kind == "stages" and facts.get("code") != code_version()
    return CacheEntry(kind, path, size, _days_since(used), facts.get("stage"), outdated)


def _days_since(moment: float) -> float:
    return max(0.0, time.time() - moment) / DAY


def prune(cache: Cache, days: int) -> list[CacheEntry]:
    """Delete what killed builds left, what another version of voxkiln made, and what is unused for `days`."""
    with cache.start_lock():
        found = list(entries(cache))
        if cache.sweep():
            raise InputError(f"A build is using {cache.root}. Prune when it has finished.")
        stale = [entry for entry in found if entry.kind == "work" or entry.outdated or entry.idle_days >= days]
        for entry in stale:
            entry.delete()
    return stale
