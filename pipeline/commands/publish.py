"""`voxkiln publish`: upload a bundle that has earned it, with its model card."""

import tempfile
from argparse import Namespace
from pathlib import Path

from rich.filesize import decimal

from voxkiln.eval.report.writing import write_report
from voxkiln.pipeline.delivery import REPORT, report_in
from voxkiln.pipeline.outcome import check_line
from voxkiln.runtime import hub
from voxkiln.runtime.bundle import MANIFEST, Bundle
from voxkiln.runtime.checks import failed
from voxkiln.runtime.console import warn
from voxkiln.runtime.errors import CheckFailed, InputError
from voxkiln.runtime.storage import sha256
from voxkiln.runtime.verification import NOT_RUN, verify

CARD = "model-card.md"


def run(arguments: Namespace) -> int:
    if not hub.REPO_ID.fullmatch(arguments.repo):
        raise InputError(f"{arguments.repo!r} is not a repository's name. Give it as OWNER/NAME.")
    bundle = Bundle.open(arguments.bundle)
    if bundle.stand_in:
        raise InputError(f"{arguments.bundle} is a stand-in with random weights. Build it from the real source.")
    with tempfile.TemporaryDirectory() as scratch:
        verdict, card = _judged(bundle, Path(scratch))
        if verdict == NOT_RUN:
            warn(f"the bundle was {NOT_RUN}, and its card says so")
        # Not the report, which holds recordings and sentences that its owner may not want to share.
        files = {name: bundle.file(name) for name in bundle.manifest.files}
        files |= {MANIFEST: bundle.folder / MANIFEST, "README.md": card}
        if arguments.dry_run:
            for name, path in files.items():
                print(f"{decimal(path.stat().st_size):>10}  {name}")
            print(f"\n{card.read_text('utf-8', 'replace')}\nDry run: nothing was uploaded to {arguments.repo}.")
            return 0
        commit = hub.upload(arguments.repo, files, f"{bundle.label}: {verdict}", private=arguments.private)
    print(f"{bundle.label}: {verdict}\npublished: {arguments.repo}@{commit}")
    return 0


def _judged(bundle: Bundle, scratch: Path) -> tuple[str, Path]:
    """The verdict and the card. Those of the build know the scores, and targets that this machine may lack."""
    out = bundle.folder.absolute().parent
    report = report_in(out)
    if report.get("manifest_sha256") != sha256(bundle.folder / MANIFEST):
        report = {}
    if report.get("verdict") == "failed":
        raise CheckFailed(f"{bundle.folder} failed when it was built, so it is not published. See {out / REPORT}.")
    verification = verify(bundle.folder)
    if faults := failed(verification.checks):
        raise CheckFailed(f"{bundle.folder} fails verification, so it is not published.\n{check_line(faults[0])}")
    if report and (out / CARD).is_file() and (report["verdict"] != NOT_RUN or verification.verdict == NOT_RUN):
        return report["verdict"], out / CARD
    write_report(scratch, scores=None, bundle=bundle, checks=verification.checks, verdict=verification.verdict)
    return verification.verdict, scratch / CARD
