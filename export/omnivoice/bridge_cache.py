"""The Vulkan Bridge loads only what looks like a download of its author's repository, and otherwise fetches that."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from voxkiln.runtime.bundle.manifest import MANIFEST, Bundle
from voxkiln.runtime.storage import link

HOME, SNAPSHOT = "bridge", "hub/models--MarkShark2--omnivoice-onnx-kv-b1-fp16/snapshots/voxkiln"


def lay_out_for_the_bridge(out: Path, bundle: Bundle) -> dict[str, Path]:
    """Make a hub cache in `out` that holds only links to this bundle. An earlier build's cache is removed."""
    snapshot = out / HOME / SNAPSHOT
    shutil.rmtree(snapshot, ignore_errors=True)
    with suppress(OSError):
        os.removedirs(snapshot.parent)
    if (bundle.manifest.format, bundle.manifest.precision) != ("bridge", "fp16"):
        return {}
    # Symbolic links, since onnx refuses a weights file that has a second hard link.
    for name in (MANIFEST, *bundle.manifest.files):
        link(bundle.folder / name, snapshot / name)
    return {"HF_HOME for the bridge": out / HOME}
