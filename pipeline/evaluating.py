"""Score bundles and recordings side by side. The first bundle is the baseline."""

import math
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from voxkiln.eval.evaluation import Baseline, evaluate
from voxkiln.eval.options import ALL, EvalOptions
from voxkiln.eval.report.writing import write_report
from voxkiln.eval.scorers.suite import Scorers
from voxkiln.eval.synthesis import synthesise
from voxkiln.eval.utterances import recordings, system
from voxkiln.pipeline.building import keys_of
from voxkiln.pipeline.config.compose import choices, compose, leaves
from voxkiln.pipeline.config.user_files import EXPERIMENT
from voxkiln.pipeline.output.delivery import deliver_report
from voxkiln.pipeline.output.outcome import Outcome
from voxkiln.pipeline.output.overlap import check_report_out
from voxkiln.pipeline.stages.eval import cloned_references, sentence_set
from voxkiln.runtime.audio.files import seconds_in
from voxkiln.runtime.bundle.manifest import find_bundle
from voxkiln.runtime.console import warn
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.options import ExistingPath, ListOf, Options, parse
from voxkiln.runtime.speaker import open_bundle
from voxkiln.runtime.verification.checks import failed, read_checks
from voxkiln.train.corpus.loose_audio import holds_only_audio, matched_files
from voxkiln.train.corpus.metadata import METADATA, Rejection, find_metadata, read_corpus
from voxkiln.train.corpus.options import MetadataOptions
from voxkiln.train.corpus.sentences import read_sentence_list

LONGEST_CLIP_SECONDS = 180


class Keys(Options):
    out: Path | None
    eval: EvalOptions
    metadata: MetadataOptions = MetadataOptions()
    # Folders of another program's speech.
    systems: ListOf[ExistingPath] | None = None


def run_eval(names: Sequence[str], given: Mapping[str, object]) -> Outcome:
    keys = _keys(given)
    options, metadata = keys.eval, keys.metadata
    release = [str(options.baseline)] if options.baseline else []
    systems = {str(folder): folder for folder in keys.systems or ()}
    if not names and not systems:
        raise InputError("Name at least one bundle or corpus folder to score.")
    check_report_out(out := (keys.out or Path()).expanduser())
    folders = {name: Path(name).expanduser() for name in (*release, *names)}
    systems |= {name: folder for name, folder in folders.items() if holds_only_audio(folder, metadata)}
    folders = {
        name: folder for name, folder in folders.items() if not any(map(folder.absolute().__eq__, systems.values()))
    }
    bundles = [name for name, folder in folders.items() if name not in systems and _speaks(name, folder, metadata)]
    corpora = [name for name in folders if name not in (*bundles, *systems)]
    given_speech = [
        *(system(name, _language(folder, options), _system_clips(folder, keys)) for name, folder in systems.items()),
        *(recordings(n, _language(folders[n], options), _clips(folders[n], metadata, options)) for n in corpora),
    ]
    sentences = sentence_set(options, metadata=metadata)
    if systems and options.sentences == "standard":
        # Only the same sentences can be compared.
        sentences = replace(sentences, given=[utterance.text for utterance in given_speech[0].utterances])
    scorers, judged = Scorers(options).load_users_own(), [*bundles, *systems]
    if release and release[0] not in judged:
        raise InputError(f"baseline={release[0]} is a corpus. Give a bundle, or name the folder in systems= too.")
    baselines = [
        Baseline(name, options.gate is not False, bool(release)) for name in release or judged[: len(judged) > 1]
    ]
    with tempfile.TemporaryDirectory() as folder:
        scratch, speech_sets = Path(folder), []
        for number, name in enumerate(bundles):
            speech_sets += synthesise(name, name, options.target, options, sentences, scratch / str(number))
        if unspoken := [speech_set for speech_set in speech_sets if not speech_set.utterances]:
            language = unspoken[0].language
            raise InputError(f"There are no built-in sentences in {language}, so nothing to score. Add sentences=FILE.")
        speech_sets += given_speech
        speech_sets += cloned_references(options, speech_sets[0].language)
        scores = evaluate(
            speech_sets, scorers, scratch, baselines, [n for n in judged if n not in release] or judged or corpora
        )
        checks = read_checks(scratch)
        written = write_report(scratch / "report", scores=scratch, checks=checks)
        deliver_report(out, scratch / "report")
    files = {label: out / path.name for label, path in written.items()}
    verdict = "failed" if failed(checks) else "scored"
    return Outcome(verdict=verdict, files=files, checks=checks, unmeasured=scores.unmeasured, scores=scores)


def _keys(given: Mapping[str, object]) -> Keys:
    # This command only evaluates, so a key such as `eval.count` may be typed as `count`.
    typed = {f"eval.{key}" if key in EvalOptions.model_fields else key: value for key, value in leaves(given)}
    if not typed.get(EXPERIMENT):
        return parse(Keys, compose("eval", Keys, typed))
    # A build's experiment file is accepted too, and the keys that only a build has are ignored.
    of_builds = {key for name in choices("recipe") for key in keys_of(name).model_fields}
    config = compose("eval", Keys, typed, ignored=of_builds - Keys.model_fields.keys())
    if "out" not in typed and config["out"] and find_bundle(Path(config["out"]).expanduser()):
        config["out"] = f"{config['out']}/eval"
    if "eval.language" not in typed:
        config["eval"]["language"] = config["eval"]["language"] or config.get("language")
    return parse(Keys, {key: value for key, value in config.items() if key in Keys.model_fields})


def _language(folder: Path, options: EvalOptions) -> str:
    if not options.language or len(options.language) > 1 or options.language == ALL:
        raise InputError(f"Scoring the speech in {folder} needs its one language: add language=CODE.")
    return options.language[0]


def _system_clips(folder: Path, keys: Keys) -> list[tuple[str, Path]]:
    if not holds_only_audio(folder, keys.metadata):
        return _clips(folder, keys.metadata, keys.eval)
    if not isinstance(listed := keys.eval.sentences, Path):
        raise InputError(f"{folder} has audio and no {METADATA}. Say what was spoken with sentences=FILE.")
    clips = matched_files(folder, read_sentence_list(listed, keys.metadata))[: keys.eval.count]
    for _, file in clips:
        if (seconds := seconds_in(file)) > LONGEST_CLIP_SECONDS:
            raise InputError(f"{file} lasts {seconds:.0f} s, and the limit is {LONGEST_CLIP_SECONDS}. Split it.")
    return clips


def _speaks(name: str, folder: Path, metadata: MetadataOptions) -> bool:
    """True for a bundle or a bare voice, and False for a corpus. A bundle is opened now, to fail early."""
    if folder.is_dir() and not find_bundle(folder):
        if find_metadata(folder, metadata.file):
            return False
        if not any(folder.glob("*.onnx")):
            raise InputError(f"{folder} has neither manifest.json nor {METADATA}. Give a bundle or a corpus folder.")
    open_bundle(name)
    return True


def _clips(folder: Path, metadata: MetadataOptions, options: EvalOptions) -> list[tuple[str, Path]]:
    corpus = read_corpus(folder, metadata)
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
        raise InputError(f"{corpus.metadata} has no usable rows. Mend the rows that are listed above.")
    return clips[: options.count]
