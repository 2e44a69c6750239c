"""Hashing files, and writing them so that a kill never leaves half of one."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PureWindowsPath
from typing import Any, TypeVar, cast

import platformdirs

from voxkiln.runtime.console import warn
from voxkiln.runtime.errors import InputError, first_line

T = TypeVar("T")


def cache_folder() -> Path:
    return Path(os.environ.get("VOXKILN_CACHE") or platformdirs.user_cache_path("voxkiln")).expanduser().absolute()


def sha256(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def digest(value: object) -> str:
    """The hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def files_under(folder: Path) -> dict[str, Path]:
    """Every file below `folder`, by relative POSIX path, in order."""
    found: dict[str, Path] = {}
    walked = set()
    # A corpus's wavs/ is often a link to another disk.
    for parent, folders, names in os.walk(folder, followlinks=True):
        if (real := Path(parent).resolve()) in walked:
            folders.clear()
            continue
        walked.add(real)
        folders.sort()
        paths = (Path(parent, name) for name in names)
        found |= {path.relative_to(folder).as_posix(): path for path in paths if path.is_file()}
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
    """Like `link`, but it keeps its content when `source` is replaced."""
    try:
        destination.hardlink_to(source)
    except OSError:
        shutil.copy2(source, destination)


def write_json(path: Path, value: object) -> None:
    with replacing(path) as scratch:
        text = json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False)
        scratch.write_text(text + "\n", encoding="utf-8", newline="\n")


def read_json(path: Path) -> Any:
    try:
        # Given bytes, json detects UTF-16 and a byte order mark, which Windows editors add.
        return json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON ({first_line(error)}). Mend it or copy it again.") from None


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
        warn(f"a result was not cached: {error}")
    return value
