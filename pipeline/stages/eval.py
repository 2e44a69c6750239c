"""The eval stage: score a bundle beside its baseline and the recordings."""

import tempfile
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from importlib import resources
from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from voxkiln.eval.evaluation import Baseline, evaluate
from voxkiln.eval.options import EvalOptions
from voxkiln.eval.report.names import short_names
from voxkiln.eval.scorers import campplus, utmos
from voxkiln.eval.scorers.suite import UNDOWNLOADED, Scorers
from voxkiln.eval.scores import BASE_VOICE, BUILT, FULL_FIT, STARTING_VOICE, Scores
from voxkiln.eval.synthesis import synthesise
from voxkiln.eval.text.sentences import SentenceSet
from voxkiln.eval.utterances import SpeechSet, Utterance, recordings
from voxkiln.runtime.bundle.bare import BareVoice
from voxkiln.runtime.console import warn
from voxkiln.runtime.errors import DownloadFailed, TargetUnavailable
from voxkiln.runtime.options import Options, PathOrName
from voxkiln.runtime.speaker import open_bundle
from voxkiln.runtime.storage import digest, read_json, remembered_sha256, write_json
from voxkiln.train.corpus.options import MetadataOptions
from voxkiln.train.corpus.sentences import read_sentences
from voxkiln.train.data.prepared import Clip, Prepared

RELEASE = "release.json"
PLAYED_CHARACTERS, OTHER_RECORDINGS = 80, 16


class EvalStageOptions(EvalOptions):
    baseline_name: str = "float source"
    commands: dict[str, str] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _sentences_are_readable(self) -> Self:
        sentence_set(self)
        return self


class ReleaseOptions(Options):
    baseline: PathOrName


class ForecastOptions(Options):
    language: str
    eval: EvalOptions


def find_release(options: ReleaseOptions, out: Path) -> None:
    """A hub id may name another commit tomorrow, so the eval stage is keyed on the files that it named today."""
    release = open_bundle(options.baseline)
    hashes = {name: remembered_sha256(release.file(name)) for name in release.manifest.files}
    place = options.baseline if isinstance(release, BareVoice) else release.folder
    write_json(out / RELEASE, {"place": str(place), "hashes": hashes})


def run(
    options: EvalStageOptions,
    out: Path,
    bundle: Path,
    baseline: Path | None = None,
    prepared: Path | None = None,
    release: Path | None = None,
    start: Path | None = None,
    full_fit: Path | None = None,
) -> None:
    data = Prepared.open(prepared) if prepared else None
    held_out = data.split(held_out=True) if data else []
    sentences = sentence_set(options, [clip.text for clip in held_out])
    # The clip nearest to a few seconds long is the one that the report plays beside the voice.
    played = min(held_out[: options.count], key=lambda clip: abs(len(clip.text) - PLAYED_CHARACTERS), default=None)
    speak = partial(synthesise, options=options, sentences=sentences, recorded_text=played.text if played else None)
    scorers = Scorers(options).load_users_own()
    places: dict[Baseline, str | Path] = {}
    if baseline:
        gated = options.baseline_name != BASE_VOICE if options.gate is None else options.gate
        places[Baseline(options.baseline_name, gated)] = baseline
    for name, other_fit in ((STARTING_VOICE, start), (FULL_FIT, full_fit)):
        if other_fit:
            places[Baseline(name, gated=False)] = other_fit
    if release:
        places[Baseline("release", options.gate is not False, release=True)] = read_json(release / RELEASE)["place"]
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        speech_sets = speak(BUILT, bundle, options.target, scratch=scratch / "bundle", commands=options.commands)
        for each, place in places.items():
            speech_sets += speak(each.name, place, None, scratch=scratch / each.name)
        if data and held_out:
            speech_sets.append(_held_out_recordings(data, options.count))
        speech_sets += cloned_references(options, speech_sets[0].language)
        evaluate(speech_sets, scorers, out, list(places), [BUILT])


def _held_out_recordings(data: Prepared, count: int | None) -> SpeechSet:
    def utterance(clip: Clip) -> Utterance:
        return Utterance(text=clip.text, file=data.folder / clip.audio, speaker=clip.speaker)

    speech_set = recordings("held-out recordings", data.language, [])
    speech_set.utterances = [utterance(clip) for clip in data.split(held_out=True)[:count]]
    learnt_from = sorted(data.split(held_out=False), key=lambda clip: digest(clip.id))
    for speaker in dict.fromkeys(each.speaker for each in speech_set.utterances):
        clips = [clip for clip in learnt_from if clip.speaker == speaker]
        speech_set.other_recordings += map(utterance, clips[:OTHER_RECORDINGS])
    return speech_set


def can_measure_more(options: EvalStageOptions, stored: Path) -> bool:
    """Whether UTMOS or CAM++ can be downloaded now. They are the scorers that a build may finish without."""
    results = Scores.open(stored).results
    scorers = ("UTMOS", options.utmos, utmos.locate), ("CAM++", options.speaker_model, campplus.locate)
    for name, source, locate in scorers:
        if source is not None and any(UNDOWNLOADED in result.not_measured.get(name, "") for result in results):
            with suppress(DownloadFailed):
                return bool(locate(source))
    return False


def forecast(options: ForecastOptions, out: Path) -> None:
    """Before training costs hours, refuse what eval would refuse and say what it will not measure."""
    sentence_set(options.eval).sentences(options.language)
    scorers = Scorers(options.eval).load_users_own()
    recogniser, required = scorers.recogniser_for(options.language), options.eval.require or ()
    for measure in required:
        if isinstance(why := _scorer_of(measure, scorers, recogniser), str):
            raise TargetUnavailable(f"eval.require= names {measure}, which will not be measured: {why}.")
    if "short_cer" in required and not sentence_set(options.eval).short_utterances(options.language):
        raise TargetUnavailable(f"eval.require= names short_cer, and {options.language} has no short utterances.")
    if options.eval.whisper is not None and isinstance(why := recogniser, str):
        warn(f"WER and CER will not be measured: {why}. Likeness to the held-out clips will be.")


def _scorer_of(measure: str, scorers: Scorers, recogniser: object) -> object:
    """The scorer of `measure`, or a string that says why there is none."""
    own = {"utmos": "utmos", "dnsmos": "dnsmos", "distill_mos": "distill_mos", "speaker_similarity": "speaker"}
    return getattr(scorers, own[measure]) if measure in own else recogniser


def sentence_set(
    options: EvalOptions, fallback: Sequence[str] = (), metadata: MetadataOptions | None = None
) -> SentenceSet:
    choice, built_in = options.sentences, Path(str(resources.files("voxkiln.configs") / "sentences"))
    given = read_sentences(choice, metadata)[: options.count] if isinstance(choice, Path) else None
    return SentenceSet(given, str(choice), options.count, built_in, fallback)


def cloned_references(options: EvalOptions, language: str) -> list[SpeechSet]:
    """The recordings that voices are cloned from, as references for what the speech should sound like."""
    files = [voice for voice in options.voice or () if isinstance(voice, Path) and voice.is_file()]
    names = short_names(map(str, files))
    return [recordings(f"reference {names[str(file)]}", language, [("", file)]) for file in files]
