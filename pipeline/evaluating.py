"""Score bundles and recordings side by side. The first bundle is the baseline."""

import math
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from voxkiln.eval.evaluation import evaluate
from voxkiln.eval.options import ALL, EvalOptions
from voxkiln.eval.report.writing import write_report
from voxkiln.eval.scorers.suite import Scorers
from voxkiln.eval.synthesis import synthesise
from voxkiln.eval.utterances import SpeechSet, recordings
from voxkiln.pipeline.config.compose import compose, leaves
from voxkiln.pipeline.output.delivery import deliver_report
from voxkiln.pipeline.output.outcome import Outcome
from voxkiln.pipeline.output.overlap import check_report_out
from voxkiln.pipeline.stages.eval import cloned_references, sentence_set
from voxkiln.runtime.audio.files import seconds_in
from voxkiln.runtime.bundle.manifest import find_bundle
from voxkiln.runtime.console import warn
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.options import Options, parse
from voxkiln.runtime.speaker import open_bundle
from voxkiln.runtime.verification.checks import failed, read_checks
from voxkiln.train.corpus.options import MetadataOptions
from voxkiln.train.corpus.reading import METADATA, Rejection, find_metadata, read_corpus

LONGEST_CLIP_SECONDS = 180


class Keys(Options):
    out: Path | None
    eval: EvalOptions
    metadata: MetadataOptions = MetadataOptions()


def run_eval(names: Sequence[str], given: Mapping[str, object]) -> Outcome:
    if not names:
        raise InputError("Name at least one bundle or corpus folder to score.")
    # Everything here is about eval, so its keys may go without their prefix.
    given = {f"eval.{key}" if key in EvalOptions.model_fields else key: value for key, value in leaves(given)}
    keys = parse(Keys, compose("eval", Keys, given))
    options, metadata = keys.eval, keys.metadata
    check_report_out(out := (keys.out or Path()).expanduser())
    sentences = sentence_set(options, metadata=metadata)
    folders = {name: Path(name).expanduser() for name in names}
    bundles = [name for name, folder in folders.items() if _speaks(name, folder, metadata)]
    corpora = [_corpus(name, folder, metadata, options) for name, folder in folders.items() if name not in bundles]
    scorers = Scorers(options).load_users_own()
    with tempfile.TemporaryDirectory() as folder:
        scratch, speech_sets = Path(folder), []
        for number, name in enumerate(bundles):
            speech_sets += synthesise(name, name, options.target, options, sentences, scratch / str(number))
        speech_sets += corpora
        speech_sets += cloned_references(options, speech_sets[0].language)
        baseline = bundles[0] if len(bundles) > 1 else None
        evaluate(speech_sets, scorers, scratch, baseline=baseline, gate=options.gate)
        checks = read_checks(scratch)
        written = write_report(scratch / "report", scores=scratch, checks=checks)
        deliver_report(out, scratch / "report")
    files = {label: out / path.name for label, path in written.items()}
    return Outcome(verdict="failed" if failed(checks) else "scored", files=files, checks=checks)


def _speaks(name: str, folder: Path, metadata: MetadataOptions) -> bool:
    """False for a corpus. Anything else is opened now, so that a mistake costs no wait."""
    if folder.is_dir() and not find_bundle(folder):
        if find_metadata(folder, metadata.file):
            return False
        if not any(folder.glob("*.onnx")):
            raise InputError(f"{folder} has neither manifest.json nor {METADATA}. Give a bundle or a corpus folder.")
    open_bundle(name)
    return True


def _corpus(name: str, folder: Path, metadata: MetadataOptions, options: EvalOptions) -> SpeechSet:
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
