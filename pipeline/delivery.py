"""Copy a finished bundle out of the cache into `out=`, whole or not at all."""

import shutil
from pathlib import Path

from voxkiln.pipeline.cache import Cache
from voxkiln.runtime.bundle import MANIFEST, Bundle
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.storage import files_under


def check_replaceable(destination: Path) -> None:
    """Replacing a bundle must never take a user's own files with it."""
    if destination.is_file():
        raise InputError(f"{destination} is a file where the bundle should go. Move it or choose another out=.")
    try:
        ours = {MANIFEST, *Bundle.open(destination).manifest.files} if (destination / MANIFEST).is_file() else set()
    except InputError as error:
        raise InputError(f"{error}\nTo build here, delete {destination} first.") from None
    if foreign := [name for name in files_under(destination) if name not in ours]:
        raise InputError(
            f"{destination} holds files that voxkiln did not write ({', '.join(foreign[:3])}). "
            "Move them or choose another out=."
        )


def deliver_bundle(source: Path, destination: Path, cache: Cache) -> None:
    incoming, outgoing = destination.with_name(".bundle-incoming"), destination.with_name(".bundle-outgoing")
    for leftover in (incoming, outgoing):
        shutil.rmtree(leftover, ignore_errors=True)
    if destination.is_dir() and cache.fingerprint(destination) == cache.fingerprint(source):
        return
    check_replaceable(destination)
    try:
        # The manifest goes last: a copy that is cut short is then not a bundle.
        shutil.copytree(source, incoming, ignore=lambda folder, _: [MANIFEST] if Path(folder) == source else [])
        shutil.copyfile(source / MANIFEST, incoming / MANIFEST)
        if destination.exists():
            destination.rename(outgoing)
        incoming.rename(destination)
    finally:
        shutil.rmtree(incoming, ignore_errors=True)
    shutil.rmtree(outgoing, ignore_errors=True)
