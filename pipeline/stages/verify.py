"""The verify stage."""

from pathlib import Path

from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.engines import descriptor_of
from voxkiln.runtime.options import ListOf, Options
from voxkiln.runtime.verification.checks import write_checks
from voxkiln.runtime.verification.verdict import verify_bundle


class VerifyOptions(Options):
    require: ListOf[str]
    commands: dict[str, str]


def run(options: VerifyOptions, out: Path, bundle: Path) -> None:
    opened = Bundle.open(bundle)
    targets = dict.fromkeys((*descriptor_of(opened).targets_to_verify(opened), *options.require))
    write_checks(out, verify_bundle(opened, list(targets), options.commands).checks)
