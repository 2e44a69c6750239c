"""What tests of every family share."""

import os
import shutil
from pathlib import Path

import pytest

from voxkiln.pipeline.cli import main
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.storage import files_under, sha256

ROOT = Path(__file__).parents[2]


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


def as_in_the_hub_cache(bundle, cache):
    """A copy as huggingface_hub 2.8 stores one: each file links to a blob, which links into a shared `blobs/XX/`."""
    snapshot = cache / "models--ann--voice" / "snapshots" / ("0" * 40)
    for name, path in files_under(bundle).items():
        blob = sha256(path)
        shared, own = cache / "blobs" / blob[:2] / blob, snapshot.parents[1] / "blobs" / blob
        for place in (shared, own, snapshot / name):
            place.parent.mkdir(parents=True, exist_ok=True)
        if not shared.exists():
            shutil.copyfile(path, shared)
            own.symlink_to(os.path.relpath(shared, own.parent))
        (snapshot / name).symlink_to(os.path.relpath(own, (snapshot / name).parent))
    return snapshot
