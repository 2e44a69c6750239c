"""The baseline stage: the same graphs with the cache refreshed at every step, which is the makers' exact pass."""

from pathlib import Path

from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.options import Options
from voxkiln.runtime.storage import link


def exact_pass(options: Options, out: Path, bundle: Path) -> None:
    manifest = Bundle.open(bundle).manifest
    for name in manifest.files:
        link(bundle / name, out / name)
    Bundle(out, manifest).amend(details=manifest.details | {"refresh": 1})
