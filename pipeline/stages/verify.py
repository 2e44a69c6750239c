"""The verify stage."""

from pathlib import Path

from voxkiln.runtime.bundle import Bundle
from voxkiln.runtime.checks import write_checks
from voxkiln.runtime.options import ListOf, Options
from voxkiln.runtime.verification import usual_targets, verify


class VerifyOptions(Options):
    require: ListOf[str]


def run(options: VerifyOptions, out: Path, bundle: Path) -> None:
    targets = dict.fromkeys((*usual_targets(Bundle.open(bundle)), *options.require))
    write_checks(out, verify(bundle, list(targets)).checks)
