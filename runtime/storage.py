"""Hashing files, and writing them so that a kill never leaves half of one."""

import errno
import hashlib
import json
import os
import shutil
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import count, filterfalse
from pathlib import Path, PureWindowsPath
from typing import Any, TypeVar, cast

import platformdirs

from voxkiln.runtime.console import note, warn
from voxkiln.runtime.errors import InputError, first_line

T = TypeVar("T")

LARGEST_JSON_BYTES, DEEPEST_JSON = 100_000_000, 32
# Below this, hashing a file is about as quick as looking its hash up.
REMEMBER_FROM_BYTES = 1 << 20
# A file written this recently could change again without its time stamp moving.
SETTLED_AFTER_SECONDS = 2
UNWRITABLE = (errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOTDIR, errno.EEXIST, errno.ENOENT)
CACHE_CURE = "Set VOXKILN_CACHE to a folder that you can write to."
# The metadata files of macOS, Windows, KDE and Synology's file servers, in lower case.
_DESKTOP_LITTER = frozenset(
    {".ds_store", ".localized", ".appledouble", "__macosx", "icon\r"}
    | {"thumbs.db", "ehthumbs.db", "desktop.ini", ".directory", "@eadir"}
)


def cache_folder() -> Path:
    return Path(os.environ.get("VOXKILN_CACHE") or platformdirs.user_cache_path("voxkiln")).expanduser().absolute()


def sha256(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def remembered_sha256(path: Path) -> str:
    """The file's SHA-256, which is computed again only if the file's size or time stamps have changed."""
    status = path.stat()
    if time.time() - max(status.st_ctime, status.st_mtime) < SETTLED_AFTER_SECONDS:
        return sha256(path)
    stamp = (status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return _settled_sha256(path, stamp, status.st_size >= REMEMBER_FROM_BYTES)


@lru_cache(maxsize=1 << 18)
def _settled_sha256(path: Path, stamp: tuple[int, ...], large: bool) -> str:
    return remembered(cache_folder() / "hashes" / digest(stamp), lambda: sha256(path)) if large else sha256(path)


def digest(value: object) -> str:
    """The hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def is_desktop_litter(name: str) -> bool:
    """Whether a file manager left this file or folder, merely because somebody looked at or unpacked its parent."""
    # macOS writes a ._ twin of each file on a foreign disk, and Windows marks each download with its zone.
    return name.lower() in _DESKTOP_LITTER or name.startswith("._") or name.endswith(":Zone.Identifier")


def files_under(folder: Path) -> dict[str, Path]:
    """Every file below `folder`, sorted by relative POSIX path. File managers' metadata files are left out."""
    found: dict[str, Path] = {}
    walked, linked = set(), [folder]
    # A corpus's wavs/ is often a link to another disk. Links are walked last, so that a real folder keeps its name.
    for top in linked:
        for parent, folders, names in os.walk(top):
            if (real := (here := Path(parent)).resolve()) in walked:
                folders.clear()
                continue
            walked.add(real)
            folders[:] = sorted(filterfalse(is_desktop_litter, folders))
            linked += (path for name in folders if (path := here / name).is_symlink())
            prefix = "".join(f"{part}/" for part in here.relative_to(folder).parts)
            paths = ((prefix + name, here / name) for name in filterfalse(is_desktop_litter, names))
            found |= {name: path for name, path in paths if path.is_file()}
    return dict(sorted(found.items()))


def leaves_its_folder(name: str) -> bool:
    """Whether a relative path that came from a file could lead elsewhere, or names nothing."""
    # Windows rules are the stricter ones: they know drives and both separators.
    path = PureWindowsPath(name)
    return bool(path.anchor) or ".." in path.parts or not path.parts or "\0" in name


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".partial-{uuid.uuid4().hex[:8]}{path.suffix}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def link(source: Path, destination: Path) -> None:
    """Make a large file appear in another folder, copying it only where links are not allowed."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    try:
        destination.symlink_to(source.resolve())
    except OSError:
        shutil.copyfile(source, destination)


def hard_link(source: Path, destination: Path) -> None:
    """Like `link`, but `destination` keeps its content when `source` is replaced."""
    try:
        destination.hardlink_to(source)
    except OSError:
        shutil.copy2(source, destination)


def unused_name(path: Path) -> Path:
    """`card.md` becomes `card.1.md`, or the next number that is free."""
    return next(other for number in count(1) if not (other := path.with_stem(f"{path.stem}.{number}")).exists())


def set_aside(path: Path) -> None:
    """Rename a user's file to an unused name, so that voxkiln can write its own file at `path`."""
    path.rename(free := unused_name(path))
    note(f"{path} was not written by voxkiln or has been edited, so it is kept as {free.name}")


def require_size(path: Path, most_bytes: int, cure: str) -> None:
    if (size := path.stat().st_size) > most_bytes:
        raise InputError(f"{path} has {size / 1e6:.1f} MB, and the limit is {most_bytes / 1e6:g} MB. {cure}")


def require_utf8(path: str | Path) -> None:
    """Python can open any name, but ONNX Runtime cannot, and JSON cannot hold it."""
    if (shown := os.fsencode(path).decode(errors="backslashreplace")) != str(path):
        raise InputError(f"{shown} is not UTF-8. If it is a file or a folder, rename it.")


def write_json(path: Path, value: object) -> None:
    with replacing(path) as scratch:
        text = json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False)
        scratch.write_text(text + "\n", encoding="utf-8", newline="\n")


def read_json(path: Path, most_bytes: int = LARGEST_JSON_BYTES) -> Any:
    try:
        require_size(path, most_bytes, "Check that it is the right file.")
        return parse_json(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON ({first_line(error)}). Mend it or copy it again.") from None


def parse_json(content: str | bytes) -> Any:
    """Raises ValueError for nesting that would overflow the stack here, or in whatever walks the result."""
    with suppress(RecursionError):
        # Given bytes, json detects UTF-16 and a byte order mark, which Windows editors add.
        level = [value := json.loads(content)]
        for _ in range(DEEPEST_JSON + 1):
            if not (nested := [item for item in level if isinstance(item, dict | list)]):
                return value
            level = [inner for item in nested for inner in (item.values() if isinstance(item, dict) else item)]
    raise ValueError(f"it is nested over {DEEPEST_JSON} levels deep")


def remembered(path: Path, compute: Callable[[], T]) -> T:
    """A JSON value that is kept at `path`, and computed again if that file is absent or damaged."""
    with suppress(InputError):
        entry = read_json(path)
        if isinstance(entry, dict) and entry.get("digest") == digest(entry.get("value")):
            return cast(T, entry.get("value"))
    value = compute()
    try:
        write_json(path, {"value": value, "digest": digest(value)})
    except OSError as error:
        warn(f"a result was not cached ({error}). {CACHE_CURE}")
    return value
