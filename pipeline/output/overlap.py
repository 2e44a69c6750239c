"""Refuse, before any work, an `out=` that cannot be written or whose files the command would also read."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from pydantic import BaseModel

from voxkiln.eval.report.card import CARD
from voxkiln.eval.report.writing import SAMPLE
from voxkiln.pipeline.output.delivery import BUNDLE, FAILED, REPORT, own_files, report_in
from voxkiln.runtime.bundle.manifest import MANIFEST, find_bundle
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.storage import files_under, require_utf8

_CURE = "Choose another out=."


def check_out(out: Path) -> None:
    require_utf8(out.absolute())
    nearest = next(path for path in (out, *out.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file or a broken link, and out= has to be a folder. {_CURE}")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"You cannot write to {nearest}. {_CURE}")
    if (nearest / MANIFEST).is_file() and (nearest / "probes").is_dir():
        raise InputError(f"{nearest} is a bundle, and nothing may be added to one. {_CURE}")


def check_report_out(out: Path) -> None:
    """Refuse to overwrite a build's report, since that report keeps a failed voice from being published."""
    check_out(out)
    if report_in(out).get("bundle") or (out / BUNDLE / MANIFEST).is_file():
        raise InputError(f"{out} holds a build, whose report this one would replace. {_CURE}")


def check_build_out(out: Path, inputs: Iterable[Path]) -> None:
    check_out(out)
    written = [(out / name).resolve() for name in (BUNDLE, FAILED, SAMPLE, REPORT, "report.html", CARD)]
    users_sample = (out / SAMPLE).is_file() and SAMPLE not in own_files(out)
    for path in dict.fromkeys(inputs):
        read = (find_bundle(path) or path).resolve()
        clash = next((each for each in written if read.is_relative_to(each)), None)
        if users_sample and any(map((out / SAMPLE).samefile, files_under(path).values())):
            clash = out / SAMPLE
        if clash:
            raise InputError(f"This build reads {path}, and would replace {clash}. {_CURE}")


def paths_in(value: object) -> Iterator[Path]:
    """Every path among a stage's options, leaving out the fields that are excluded from serialisation."""
    if isinstance(value, Path):
        yield value
    elif isinstance(value, BaseModel):
        yield from paths_in(value.model_dump())
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from paths_in(item)
