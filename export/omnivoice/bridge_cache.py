"""The Vulkan Bridge loads only what looks like a download of its author's repository, and otherwise fetches that."""

import os
from contextlib import suppress
from pathlib import Path

from voxkiln.runtime.bundle.manifest import MANIFEST, Bundle
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.storage import hard_link

HOME, SNAPSHOT = "bridge", "hub/models--MarkShark2--omnivoice-onnx-kv-b1-fp16/snapshots/voxkiln"


def lay_out_for_the_bridge(out: Path, bundle: Bundle) -> dict[str, Path]:
    """A hub cache in `out` that holds the bundle alone, as links. One left by an earlier build goes."""
    snapshot = out / HOME / SNAPSHOT
    with suppress(InputError):
        for name in (*Bundle.open(snapshot).manifest.files, MANIFEST):
            (snapshot / name).unlink(missing_ok=True)
            with suppress(OSError):
                os.removedirs((snapshot / name).parent)
    if (bundle.manifest.format, bundle.manifest.precision) != ("bridge", "fp16"):
        return {}
    for name in (MANIFEST, *bundle.manifest.files):
        (snapshot / name).parent.mkdir(parents=True, exist_ok=True)
        hard_link(bundle.folder / name, snapshot / name)
    return {"HF_HOME for the bridge": out / HOME}
