"""Copies of recordings that every browser plays. A corpus may hold AIFF or G.722, which browsers do not."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain
from pathlib import Path

import numpy as np

from voxkiln.runtime.audio.files import as_mono, read_blocks
from voxkiln.runtime.audio.writing import AudioFile
from voxkiln.runtime.console import progress
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.storage import digest

_COPY = re.compile(r"[0-9a-f]{32}\.flac")


def stamp_of(audio: str | None) -> str:
    """A name for a file as it is now, which costs no reading. It changes when the file does."""
    try:
        status = os.stat(audio or "")  # noqa: PTH116 - a Path for each of thousands of rows would be slower
    except OSError:
        return ""
    return f"{status.st_size}-{status.st_mtime_ns}"


def playable_copy(audio: str, folder: Path) -> Path:
    """The recording as FLAC in `folder`, at any length. It is written only if it is not there yet."""
    copy = folder / f"{digest([audio, stamp_of(audio)])[:32]}.flac"
    if not copy.is_file():
        blocks = read_blocks(Path(audio))
        if (first := next(blocks, None)) is None:
            raise InputError(f"{Path(audio).name} has no samples, so there is nothing to play.")
        pieces = (np.nan_to_num(as_mono(block)) for block, _ in chain([first], blocks))
        AudioFile.named(copy).write(pieces, first[1], comment=None)
    return copy


def playable_copies(recordings: Iterable[str], folder: Path) -> dict[str, Path]:
    """A copy of each recording that can be read. The copies that an earlier page needed are removed."""
    wanted, copies = list(dict.fromkeys(recordings)), {}
    for audio in progress(wanted, "copying clips for the page", len(wanted)):
        with suppress(InputError):
            copies[audio] = playable_copy(audio, folder)
    for earlier in set(folder.glob("*.flac")) - set(copies.values()):
        if _COPY.fullmatch(earlier.name):
            earlier.unlink()
    return copies
