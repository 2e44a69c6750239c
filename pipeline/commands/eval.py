"""`voxkiln eval`: score bundles and recordings side by side. The first bundle is the baseline."""

import math
import tempfile
from argparse import Namespace
from pathlib import Path

from voxkiln.eval.evaluation import evaluate
from voxkiln.eval.options import ALL, EvalOptions
from voxkiln.eval.panel import Panel
from voxkiln.eval.performer import perform
from voxkiln.eval.report.writing import write_report
from voxkiln.eval.takes import Performance, recordings
from voxkiln.pipeline.assignments import assignments, is_assignment
from voxkiln.pipeline.compose import compose
from voxkiln.pipeline.delivery import deliver_report
from voxkiln.pipeline.outcome import check_line, exit_code
from voxkiln.pipeline.overlap import check_report_out
from voxkiln.pipeline.stages.eval import cloned_references, sentence_set
from voxkiln.runtime.audio import seconds_in
from voxkiln.runtime.bundle import find_bundle
from voxkiln.runtime.checks import read_checks
from voxkiln.runtime.console import note, warn
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.options import parse
from voxkiln.runtime.speaker import open_bundle
from voxkiln.train.corpus.options import MetadataOptions
from voxkiln.train.corpus.reading import METADATA, Rejection, find_metadata, read_corpus

LONGEST_CLIP_SECONDS = 180


def run(arguments: Namespace) -> int:
    # A bundle from a sweep can have = in its path.
    names = [word for word in arguments.words if Path(word).exists() or not is_assignment(word)]
    if not names:
        raise InputError("Name at least one bundle or corpus folder to score.")
    given = assignments(word for word in arguments.words if word not in names)
    if arguments.target:
        given["target"] = arguments.target
    reading = {key.removeprefix("metadata."): given.pop(key) for key in list(given) if key.startswith("metadata.")}
    metadata = parse(MetadataOptions, reading, "metadata.{}".format)
    # Everything here is about eval, so its keys may go without their prefix.
    given = {f"eval.{key}" if key in EvalOptions.model_fields else key: value for key, value in given.items()}
    config = compose("eval", given).values
    options = parse(EvalOptions, config["eval"], "eval.{}".format)

    check_report_out(out := Path(config["out"] or ".").expanduser())
    sentences = sentence_set(options, metadata=metadata)
    folders = {name: Path(name).expanduser() for name in names}
    bundles = [name for name, folder in folders.items() if _speaks(name, folder, metadata)]
    corpora = [_corpus(name, folder, metadata, options) for name, folder in folders.items() if name not in bundles]
    panel = Panel(options).load_users_own()
    with tempfile.TemporaryDirectory() as folder:
        scratch, performances = Path(folder), []
        for number, name in enumerate(bundles):
            performances += perform(name, name, options.target, options, sentences, scratch / str(number))
        performances += corpora
        performances += cloned_references(options, performances[0].language)
        baseline = bundles[0] if len(bundles) > 1 else None
        evaluate(performances, panel, scratch, baseline=baseline, gate=options.gate)
        checks = read_checks(scratch)
        written = write_report(scratch / "report", scores=scratch, checks=checks)
        deliver_report(out, scratch / "report")
    for check in checks:
        if check.status != "passed":
            note(check_line(check))
    for label, path in written.items():
        print(f"{label}: {out / path.name}")
    return exit_code(checks, None, [])


def _speaks(name: str, folder: Path, metadata: MetadataOptions) -> bool:
    """False for a corpus. Anything else is opened now, so that a mistake costs no wait."""
    if folder.is_dir() and not find_bundle(folder):
        if find_metadata(folder, metadata.file):
            return False
        if not any(folder.glob("*.onnx")):
            raise InputError(f"{folder} has neither manifest.json nor {METADATA}. Give a bundle or a corpus folder.")
    open_bundle(name)
    return True


def _corpus(name: str, folder: Path, metadata: MetadataOptions, options: EvalOptions) -> Performance:
    corpus = read_corpus(folder, metadata)
    if not options.language or len(options.language) > 1 or options.language == ALL:
        raise InputError(f"Scoring the recordings in {folder} needs their one language: add language=CODE.")
    clips: list[tuple[str, Path]] = []
    rejected = list(corpus.rejected)
    for row in corpus.rows:
        try:
            seconds = seconds_in(row.audio)
        except InputError as error:
            rejected.append(Rejection(row.line, row.id, str(error)))
            continue
        if seconds > LONGEST_CLIP_SECONDS and len(clips) < (options.count or math.inf):
            raise InputError(
                f"{corpus.metadata}, line {row.line}: {row.audio.name} lasts {seconds:.0f} s, "
                f"and the limit is {LONGEST_CLIP_SECONDS}. Split it."
            )
        clips.append((row.text, row.audio))
    for rejection in rejected:
        warn(f"left out {corpus.metadata}, {rejection}")
    if not clips:
        raise InputError(f"{corpus.metadata} has no usable rows.")
    return recordings(name, options.language[0], clips[: options.count])
