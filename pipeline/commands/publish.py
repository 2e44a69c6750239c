"""`voxkiln publish`: upload a bundle that passes verification, with its model card."""

import tempfile
from argparse import Namespace
from pathlib import Path
from typing import Any

from rich.filesize import decimal

from voxkiln.eval.report.card import CARD, edited_card, model_card
from voxkiln.eval.report.summary import title
from voxkiln.eval.scores import Scores
from voxkiln.pipeline.output.delivery import FAILED, REPORT, report_in
from voxkiln.pipeline.output.outcome import check_line
from voxkiln.pipeline.output.uploading import upload
from voxkiln.runtime import hub
from voxkiln.runtime.bundle.manifest import MANIFEST, Bundle
from voxkiln.runtime.console import note
from voxkiln.runtime.engines.vits.layout import config_file
from voxkiln.runtime.engines.vits.voice import CORPUS_WORDS, OWN_KEY
from voxkiln.runtime.errors import CheckFailed, InputError
from voxkiln.runtime.extras import require_extra
from voxkiln.runtime.storage import read_json, sha256
from voxkiln.runtime.text.files import decode
from voxkiln.runtime.verification.checks import Check, failed
from voxkiln.runtime.verification.verdict import NOT_RUN, verify
from voxkiln.train.importing.files import PUBLISHED_CHECKPOINT


def run(arguments: Namespace) -> int:
    if not hub.REPO_ID.fullmatch(arguments.repo):
        raise InputError(f"{arguments.repo!r} is not a repository's name. Give it as OWNER/NAME.")
    bundle = Bundle.open(arguments.bundle)
    if bundle.stand_in:
        raise InputError(f"{arguments.bundle} is a stand-in with random weights. Build it from the real source.")
    verdict, card = _verdict_and_card(bundle, arguments.repo)
    _refuse_corpus_words(bundle)
    if verdict == NOT_RUN:
        note(f"The bundle was {NOT_RUN}, and its card says so.")
    # The report is not uploaded, since it holds recordings and sentences that its owner may not want to share.
    files = {name: bundle.file(name) for name in bundle.manifest.files} | {MANIFEST: bundle.folder / MANIFEST}
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.checkpoint or arguments.checkpoint_file:
            require_extra("export", "--checkpoint")
            from voxkiln.pipeline.output.published_checkpoint import write_for_publishing

            files[PUBLISHED_CHECKPOINT] = Path(scratch, PUBLISHED_CHECKPOINT)
            given = Path(arguments.checkpoint_file).expanduser() if arguments.checkpoint_file else None
            write_for_publishing(bundle, given, files[PUBLISHED_CHECKPOINT])
        return _publish(arguments, bundle, files, card, verdict)


def _publish(arguments: Namespace, bundle: Bundle, files: dict[str, Path], card: str, verdict: str) -> int:
    if arguments.dry_run:
        for name, path in files.items():
            print(f"{decimal(path.stat().st_size):>10}  {name}")
        print(f"{decimal(len(card.encode())):>10}  README.md")
        print(f"\n{card}\nDry run: nothing was uploaded to {arguments.repo}.")
        return 0
    done = upload(arguments.repo, files, card, f"{bundle.label}: {verdict}", private=arguments.private)
    note(f"{arguments.repo} is {'private. Its settings on the hub can make it public' if done.private else 'public'}.")
    print(f"{bundle.label}: {verdict}\npublished: {arguments.repo}@{done.commit}")
    return 0


def _refuse_corpus_words(bundle: Bundle) -> None:
    if bundle.manifest.family == "vits" and read_json(bundle.file(config_file(bundle))).get(OWN_KEY, {}).get(
        CORPUS_WORDS
    ):
        raise InputError(
            f"{bundle.folder} holds words of its corpus as probes, so it is not published.\n"
            "Export it again without them: repeat its build, or run `voxkiln build vits source=THIS out=ELSEWHERE`."
        )


def _verdict_and_card(bundle: Bundle, repo: str) -> tuple[str, str]:
    """The verdict and the model card. The build's report adds the scores, and targets that this machine lacks."""
    # The bundle may be a link to a build's, or a build's `bundle` may be a link to another disk.
    places = (bundle.folder.absolute().parent, bundle.folder.resolve().parent)
    out = next((place for place in places if _report_about(bundle, place)), places[0])
    report = _report_about(bundle, out)
    for folder in (*places, *(place / FAILED for place in places)):
        if _report_about(bundle, folder).get("verdict") == "failed":
            raise CheckFailed(f"{bundle.folder} failed in its build, so it is not published. See {folder / REPORT}.")
    verification = verify(bundle.folder)
    if faults := failed(verification.checks):
        raise CheckFailed(f"{bundle.folder} fails verification, so it is not published.\n{check_line(faults[0])}")

    scores, built = Scores.model_validate(report), [Check(**fields) for fields in report.get("checks", ())]
    if scores.intelligible is False:
        raise CheckFailed(
            f"{bundle.folder} does not say the words, so it is not published. See {out / REPORT}.\n"
            "If the recogniser is at fault, build it again with a larger eval.whisper=, or with null."
        )
    verdict, checks = report.get("verdict", NOT_RUN), built
    if verdict == NOT_RUN:
        repeated = {check.name for check in verification.checks} | {"probes"}
        verdict = verification.verdict
        checks = [*(check for check in built if check.name not in repeated), *verification.checks]
    if report and (file := out / CARD).is_file() and sha256(file) != report.get("files", {}).get(CARD):
        reasons = [*(c.reason for c in built), *(why for r in scores.results for why in r.not_measured.values())]
        return verdict, edited_card(decode(file.read_bytes(), str(file)).replace("\r\n", "\n"), verdict, reasons)
    name = report.get("title") or title(bundle, scores, repo.partition("/")[2])
    return verdict, model_card(scores, checks, bundle, verdict, name)


def _report_about(bundle: Bundle, folder: Path) -> dict[str, Any]:
    report = report_in(folder)
    return report if report.get("manifest_sha256") == sha256(bundle.folder / MANIFEST) else {}
