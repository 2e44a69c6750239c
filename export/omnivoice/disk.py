"""Refuse long work that the disk could not hold."""

import shutil
from pathlib import Path

from voxkiln.runtime.errors import InputError


def require_space(folder: Path, size: float, purpose: str, variable: str) -> None:
    """`variable` is the environment variable that moves `folder`, which need not exist yet."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    free = shutil.disk_usage(existing).free
    if free < size:
        raise InputError(
            f"{purpose} needs {size / 1e9:.3g} GB, and the disk of {existing} has {free / 1e9:.3g} GB free. "
            f"Make room, or set {variable} to a folder on another disk."
        )
