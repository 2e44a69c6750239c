"""`voxkiln eval`: score bundles and recordings side by side."""

import tempfile
from argparse import Namespace
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from voxkiln.eval.evaluation import evaluate
from voxkiln.eval.options import EvalOptions
from voxkiln.eval.report import write_report
from voxkiln.eval.subjects import BundleSubject, Recordings, Subject
from voxkiln.pipeline.assignments import assignments, is_assignment
from voxkiln.pipeline.compose import compose
from voxkiln.pipeline.outcome import check_line, exit_code
from voxkiln.pipeline.stages.eval import sentences_for
from voxkiln.runtime.bundle import find_bundle
from voxkiln.runtime.checks import failed, read_checks
from voxkiln.runtime.console import note, warn
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.options import parse
from voxkiln.train.corpus import read_corpus


def run(arguments: Namespace) -> int:
    folders = [word for word in arguments.words if not is_assignment(word)]
    if not folders:
        raise InputError("Name at least one bundle or corpus folder to score.")
    given = assignments(filter(is_assignment, arguments.words))
    if arguments.target:
        given["target"] = arguments.target
    # Everything here is about eval, so its keys may go without their prefix.
    given = {f"eval.{key}" if key in EvalOptions.model_fields else key: value for key, value in given.items()}
    config = compose("eval", given).values
    options = parse(EvalOptions, config["eval"], "eval.{}".format)
    subjects = list(_subjects(folders, options))
    with tempfile.TemporaryDirectory() as scratch:
        evaluate(subjects, options, Path(scratch))
        checks = read_checks(Path(scratch))
        written = write_report(Path(config["out"] or ".").expanduser(), scores=Path(scratch), checks=checks)
    for check in failed(checks):
        note(check_line(check))
    for label, path in written.items():
        print(f"{label}: {path}")
    return exit_code(checks, None, [])


def _subjects(names: Sequence[str], options: EvalOptions) -> Iterator[Subject]:
    for name in names:
        folder = Path(name).expanduser()
        if find_bundle(folder):
            yield BundleSubject(name, folder, options, partial(sentences_for, options), options.target)
            continue
        corpus = read_corpus(folder)
        if options.language is None:
            raise InputError(f"Scoring the recordings in {folder} needs their language: add language=CODE.")
        for rejection in corpus.rejected:
            warn(f"{corpus.metadata}, {rejection}")
        clips = [(row.text, row.audio) for row in corpus.rows][: options.count]
        if not clips:
            raise InputError(f"{corpus.metadata} has no usable rows.")
        yield Recordings(name, options.language, clips)
