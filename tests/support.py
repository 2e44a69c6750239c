"""What tests of every family share."""

import os
import shutil
from pathlib import Path

import pytest

from voxkiln.pipeline.cli import main
from voxkiln.runtime.bundle.manifest import Bundle

ROOT = Path(__file__).parent.parent


def unavailable(reason):
    """A missing requirement skips a test at a desk and fails it in CI."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def build(recipe, out, *words):
    assert main(["build", recipe, f"out={out}", *map(str, words)]) == 0
    return Path(out) / "bundle"


def damaged_copy(bundle, folder, damage):
    """A copy that `damage(copy)` has changed, with the manifest's hashes updated to hide it."""
    copy = Path(shutil.copytree(bundle, folder / "damaged"))
    damage(copy)
    Bundle.seal(copy, Bundle.open(copy).manifest)
    return copy
