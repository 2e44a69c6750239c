"""Have a bundle speak a test set in a fresh process, where cold start and peak memory are its own."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from voxkiln.eval.acoustics.voicing import frame_buzz
from voxkiln.eval.options import ALL, EvalOptions
from voxkiln.eval.report.names import short_names
from voxkiln.eval.scores import Cost
from voxkiln.eval.text.sentences import SentenceSet
from voxkiln.eval.utterances import SpeechSet, Utterance
from voxkiln.runtime import Speaker
from voxkiln.runtime.audio.samples import Audio
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.console import progress
from voxkiln.runtime.engines import descriptor_of
from voxkiln.runtime.errors import CheckFailed, InputError, TargetUnavailable, Unspeakable, VoxkilnError, first_line
from voxkiln.runtime.speaker import open_bundle
from voxkiln.runtime.storage import read_json, write_json
from voxkiln.runtime.targets.webgpu import WebGpu

BUZZ_TAKES = 2
_ERRORS = {kind.exit_code: kind for kind in (CheckFailed, InputError, TargetUnavailable)}


class SynthesisJob(BaseModel):
    name: str
    # Or the name of a bare voice.
    bundle: str
    target: str | None
    commands: dict[str, str]
    voices: tuple[str, ...]
    languages: tuple[str, ...]
    seed: int
    sentences: SentenceSet
    short: bool
    # The text of a recording, to be played beside it.
    recorded_text: str | None

    def seed_for(self, index: int) -> int:
        """One seed per text, so that every bundle gets the same noise for it."""
        return self.seed * 1_000_003 + index


def synthesise(
    name: str,
    bundle: str | Path,
    target: str | None,
    options: EvalOptions,
    sentences: SentenceSet,
    scratch: Path,
    commands: Mapping[str, str] | None = None,
    recorded_text: str | None = None,
) -> list[SpeechSet]:
    """One set per language and voice. The utterances are written under `scratch`."""
    job = SynthesisJob(
        name=name,
        bundle=str(bundle),
        target=target,
        commands=dict(commands or {}),
        voices=tuple(map(str, options.voice or ())),
        languages=options.language or (),
        seed=options.seed,
        sentences=sentences,
        # Only a recogniser has any use for them.
        short=options.short and options.whisper is not None,
        recorded_text=recorded_text,
    )
    write_json(scratch / "job.json", job.model_dump(mode="json"))
    code = subprocess.run([sys.executable, "-P", "-m", __name__, scratch], stdout=2, check=False).returncode
    if not (scratch / "answer.json").is_file():
        raise CheckFailed(f"The process that spoke with {name} died with status {code}. Was it out of memory?")
    answer = read_json(scratch / "answer.json")
    if "error" in answer:
        raise _ERRORS[answer["exit_code"]](answer["error"])
    return [SpeechSet.model_validate(entry) for entry in answer["sets"]]


@dataclass(frozen=True)
class _Timed:
    samples: Audio
    seconds_to_first: float
    seconds_to_last: float


def _synthesise_here(job: SynthesisJob, scratch: Path) -> list[SpeechSet]:
    bundle = open_bundle(job.bundle)
    target = job.target or truest_target(bundle)
    started = time.perf_counter()
    with Speaker(bundle, target, job.commands) as speaker:
        opening = time.perf_counter() - started
        return [
            _speech_set(job, speaker, voice, language, opening, scratch / str(index))
            for index, (voice, language) in enumerate(_pairings(speaker, job))
        ]


def truest_target(bundle: Bundle) -> str | None:
    """The target here whose arithmetic is nearest to that of the hardware that the bundle was made for."""
    if (descriptor := descriptor_of(bundle)).previews:
        return descriptor.previews[0]
    # The CPU widens fp16, and so hides what it does to the speech. A software adapter would take hours.
    if bundle.manifest.precision == "fp16" and "webgpu" in descriptor.made_for:
        with suppress(TargetUnavailable):
            return "webgpu" if WebGpu().has_fp16_hardware else None
    # The native kernels multiply in float32, and so hide what `auto`'s int8 products do in other programs.
    return descriptor.default if bundle.manifest.precision == "auto" else descriptor.fastest_target(bundle)


def _pairings(speaker: Speaker, job: SynthesisJob) -> list[tuple[str | None, str]]:
    """Each voice with each language. A voice of None is the engine's own choice for the language."""
    language_of = speaker.reader.language_of
    voices: list[str | None] = [*(speaker.voices if job.voices == ALL else job.voices)] or [None]
    if not job.languages:
        return [(voice, language_of(voice)) for voice in voices]
    pairings = []
    for language in speaker.languages if job.languages == ALL else job.languages:
        natives = [voice for voice in voices if language_of(voice) == language] if job.voices == ALL else []
        pairings += [(voice, language) for voice in natives or voices]
    return pairings


def _speech_set(
    job: SynthesisJob, speaker: Speaker, voice: str | None, language: str, opening: float, folder: Path
) -> SpeechSet:
    bundle, texts = speaker.bundle, job.sentences.pairs(language)
    name = voice or next(iter(speaker.voices), None)
    speech_set = SpeechSet(
        name=job.name,
        label=speaker.label,
        language=language,
        utterances=[],
        voice=short_names(filter(os.path.isfile, job.voices)).get(voice or "", voice),
        speaker=name,
        fitted_with=bundle.manifest.details.get("clones", {}).get(name, {}).get("models_in_the_loss", []),
        target=speaker.target,
        stand_in=bundle.stand_in,
    )

    def speak(index: int) -> _Timed:
        started = time.perf_counter()
        stream = speaker.new_stream(voice=voice, language=language, seed=job.seed_for(index))
        # Unchecked, since silence is for the gates to judge.
        pieces = [(samples, time.perf_counter() - started) for samples in stream.unchecked_audio(texts[index][0])]
        return _Timed(np.concatenate([samples for samples, _ in pieces]), pieces[0][1], pieces[-1][1])

    folder.mkdir()
    cold, firsts, lasts, sample_count = None, [], [], 0
    for index, (_, text) in enumerate(progress(texts, f"{job.name} speaks {language}", len(texts))):
        speech_set.utterances.append(
            utterance := Utterance(text=text, file=folder / f"{index}.npy", sample_rate=speaker.sample_rate)
        )
        try:
            cold = cold or speak(index)
            timed = speak(index)
        except Unspeakable as error:
            utterance.refusal = first_line(error)
            np.save(utterance.file, np.zeros(0, np.float32))
            continue
        np.save(utterance.file, timed.samples)
        firsts.append(timed.seconds_to_first)
        lasts.append(timed.seconds_to_last)
        sample_count += len(timed.samples)
    speech_set.frame_buzz = _buzz(speaker, voice)
    if job.short and not bundle.stand_in:
        speech_set.short_utterances = _short_utterances(job, speaker, voice, language, folder)
    if job.recorded_text:
        file = folder / "beside-recording.npy"
        speech_set.beside_recording = _said_if_possible(speaker, job.recorded_text, voice, language, job.seed, file)
    if cold is None:
        return speech_set
    speech_set.cost = Cost(
        bytes=sum(record.bytes for name, record in bundle.manifest.files.items() if not name.startswith("probes/")),
        # Engines open graphs when first needed, so loading includes what the first call costs over its repeat.
        load_seconds=opening + max(0.0, cold.seconds_to_last - lasts[0]),
        first_audio_seconds=statistics.median(firsts),
        cold_real_time_factor=(opening + cold.seconds_to_last) * speaker.sample_rate / max(1, len(cold.samples)),
        real_time_factor=sum(lasts) * speaker.sample_rate / max(1, sample_count),
        peak_memory_bytes=_peak_memory(),
    )
    return speech_set


def _short_utterances(
    job: SynthesisJob, speaker: Speaker, voice: str | None, language: str, folder: Path
) -> list[Utterance]:
    texts = job.sentences.short_utterances(language)
    return [
        _said_if_possible(speaker, text, voice, language, job.seed_for(index), folder / f"short-{index}.npy")
        for index, text in enumerate(progress(texts, f"{job.name} says short utterances in {language}", len(texts)))
    ]


def _said_if_possible(
    speaker: Speaker, text: str, voice: str | None, language: str, seed: int, file: Path
) -> Utterance:
    """For a text that the user did not choose, which must not stop the build if the voice cannot read it."""
    utterance = Utterance(text=text, file=file, sample_rate=speaker.sample_rate)
    try:
        stream = speaker.new_stream(voice=voice, language=language, seed=seed)
        samples = np.concatenate(list(stream.unchecked_audio(text)))
    except InputError as error:
        utterance.refusal, samples = first_line(error), np.zeros(0, np.float32)
    np.save(file, samples)
    return utterance


def _buzz(speaker: Speaker, voice: str | None) -> float | None:
    """On a text and a seed of its own, so that the figure is the voice's, whichever sentences are scored."""
    details = speaker.bundle.manifest.details
    if not (hop_length := details.get("hop_length")):
        return None
    text = " ".join([*details.get("text_probes", ())][:2]) or "21, 365, 1948?"
    try:
        takes = [
            np.concatenate(list(speaker.new_stream(voice=voice, seed=seed).unchecked_audio(text)))
            for seed in range(BUZZ_TAKES)
        ]
    except InputError:
        return None
    return statistics.fmean(frame_buzz(np.nan_to_num(take), hop_length) for take in takes)


def _peak_memory() -> int | None:
    # Linux's getrusage would report the parent's peak, which survives exec.
    if (status := Path("/proc/self/status")).is_file():
        return next(int(line.split()[1]) * 1024 for line in status.read_text().splitlines() if line.startswith("VmHWM"))
    if sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return None


def _main(scratch: Path) -> None:
    try:
        speech_sets = _synthesise_here(SynthesisJob.model_validate(read_json(scratch / "job.json")), scratch)
        write_json(scratch / "answer.json", {"sets": [entry.model_dump(mode="json") for entry in speech_sets]})
    except VoxkilnError as error:
        write_json(scratch / "answer.json", {"error": str(error), "exit_code": error.exit_code})
    except KeyboardInterrupt:
        # The parent got the same Ctrl-C, and does the talking.
        pass


if __name__ == "__main__":
    _main(Path(sys.argv[1]))
