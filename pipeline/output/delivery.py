"""Put a bundle and its report in `out=`, whole or not at all, and never in place of a user's own file."""

import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from voxkiln.pipeline.running.cache import Cache
from voxkiln.runtime.bundle.manifest import MANIFEST, Bundle
from voxkiln.runtime.console import note
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.storage import (
    files_under,
    hard_link,
    read_json,
    remembered_sha256,
    replacing,
    set_aside,
    sha256,
    unused_name,
    write_json,
)

BUNDLE, FAILED, EDITED, REPORT = "bundle", "failed", "edited", "report.json"


def check_replaceable(destination: Path) -> None:
    """Replacing a bundle must never take a user's own files with it."""
    if destination.is_file():
        raise InputError(f"{destination} is a file where the bundle should go. Move it or choose another out=.")
    try:
        ours = {MANIFEST, *Bundle.open(destination).manifest.files} if (destination / MANIFEST).is_file() else set()
    except InputError as error:
        raise InputError(f"{error}\nTo build here, delete {destination} first.") from None
    # A link to a disk that is not mounted is a user's file too.
    present = [*files_under(destination), *(path.name for path in destination.glob("*") if not path.exists())]
    if foreign := [name for name in present if name not in ours]:
        raise InputError(
            f"{destination} holds files that voxkiln did not write ({', '.join(foreign[:3])}). "
            "Move them or choose another out=."
        )


def deliver(out: Path, bundle: Path, report: Path, cache: Cache) -> None:
    """Copy the bundle and its report to `out`. At no moment does a report.json lie beside a different bundle."""
    # Follow a link, so that a bundle kept on another disk stays there.
    destination = (out / BUNDLE).resolve()
    incoming, outgoing = (destination.with_name(f".{destination.name}-{way}") for way in ("incoming", "outgoing"))
    if (outgoing / MANIFEST).is_file() and not destination.exists():
        outgoing.rename(destination)
    _remove(incoming)
    _remove(outgoing)
    if not destination.is_dir() or cache.fingerprint(destination) != cache.fingerprint(bundle):
        check_replaceable(destination)
        try:
            _copy(bundle, incoming)
            _keep_edits(out, destination)
            _withdraw_report(out)
            if destination.exists():
                destination.rename(outgoing)
            incoming.rename(destination)
        finally:
            _remove(incoming)
        _remove(outgoing)
    _withdraw_report(out)
    deliver_report(out, report, manifest=sha256(bundle / MANIFEST))


def deliver_report(out: Path, report: Path, manifest: str | None = None) -> None:
    """report.json records each delivered file's hash, so that the next run can tell those files from the user's."""
    files = {name: path for name, path in files_under(report).items() if name != REPORT}
    hashes, earlier = {name: sha256(path) for name, path in files.items()}, own_files(out)
    for name in (*files, REPORT):
        if name not in earlier and (out / name).exists() and not _has_hash(out / name, hashes.get(name)):
            set_aside(out / name)
    for name, path in files.items():
        with replacing(out / name) as scratch:
            shutil.copyfile(path, scratch)
    write_json(out / REPORT, read_json(report / REPORT) | {"files": hashes, "manifest_sha256": manifest})


def withdraw(out: Path) -> None:
    """Remove a delivered bundle and report, except for what the user has added or edited."""
    with suppress(InputError, OSError):
        check_replaceable(out / BUNDLE)
        _keep_edits(out, out / BUNDLE)
        _withdraw_report(out)
        _remove(out / BUNDLE)
        out.rmdir()


def report_in(out: Path) -> dict[str, Any]:
    """The report.json in `out`, or an empty dict if voxkiln did not write one there."""
    with suppress(InputError):
        if isinstance(report := read_json(out / REPORT), dict) and {"verdict", "checks", "bundle"} <= report.keys():
            return report if isinstance(report["checks"], list) and isinstance(report.get("files", {}), dict) else {}
    return {}


def own_files(out: Path) -> list[str]:
    """The last report's files that nobody has changed since, with report.json last."""
    if not (report := report_in(out)):
        return []
    hashes = report.get("files", {})
    return [*(path.name for path in out.iterdir() if _has_hash(path, hashes.get(path.name))), REPORT]


def _has_hash(path: Path, expected: str | None) -> bool:
    return expected is not None and path.is_file() and sha256(path) == expected


def _withdraw_report(out: Path) -> None:
    for name in own_files(out):
        (out / name).unlink()


def _keep_edits(out: Path, bundle: Path) -> None:
    """Save the files that the user edited in a bundle. If the manifest itself was edited, save every file."""
    if not (bundle / MANIFEST).is_file():
        return
    files, delivered = files_under(bundle), report_in(out).get("manifest_sha256")
    if delivered in (None, sha256(bundle / MANIFEST)):
        listed = Bundle.open(bundle).manifest.files
        files = {n: path for n, path in files.items() if n in listed and remembered_sha256(path) != listed[n].sha256}
    folder = unused_name(out / EDITED)
    for name, path in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        hard_link(path.resolve(), folder / name)
    if files:
        note(f"{bundle} was edited after voxkiln wrote it, so {', '.join(list(files)[:3])} stay in {folder}")


def _copy(bundle: Path, destination: Path) -> None:
    """The manifest goes last, so a copy that is cut short is not a bundle."""
    for name, path in sorted(files_under(bundle).items(), key=lambda item: item[0] == MANIFEST):
        (destination / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, destination / name)


def _remove(folder: Path) -> None:
    """The manifest is deleted first, so that a half-deleted folder is not taken for a bundle."""
    (folder / MANIFEST).unlink(missing_ok=True)
    shutil.rmtree(folder, ignore_errors=True)
