"""Have a bundle speak a test set in a fresh process, where cold start and peak memory are its own."""

import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from voxkiln.eval.names import short_names
from voxkiln.eval.options import ALL, EvalOptions
from voxkiln.eval.scores import Cost
from voxkiln.eval.sentences import SentenceSet
from voxkiln.eval.takes import Performance, Take
from voxkiln.runtime import Speaker, load
from voxkiln.runtime.audio import Audio
from voxkiln.runtime.console import progress
from voxkiln.runtime.errors import CheckFailed, InputError, TargetUnavailable, Unspeakable, VoxkilnError, first_line
from voxkiln.runtime.storage import read_json, write_json

_ERRORS = {kind.exit_code: kind for kind in (CheckFailed, InputError, TargetUnavailable)}


class Order(BaseModel):
    name: str
    # Or the name of a bare voice.
    bundle: str
    target: str | None
    voices: tuple[str, ...]
    languages: tuple[str, ...]
    seed: int
    sentences: SentenceSet


def perform(
    name: str, bundle: str | Path, target: str | None, options: EvalOptions, sentences: SentenceSet, scratch: Path
) -> list[Performance]:
    """One performance per language and voice. The takes are written under `scratch`."""
    order = Order(
        name=name,
        bundle=str(bundle),
        target=target,
        voices=tuple(map(str, options.voice or ())),
        languages=options.language or (),
        seed=options.seed,
        sentences=sentences,
    )
    write_json(scratch / "order.json", order.model_dump(mode="json"))
    code = subprocess.run([sys.executable, "-P", "-m", __name__, scratch], stdout=2, check=False).returncode
    if not (scratch / "answer.json").is_file():
        raise CheckFailed(f"The process that spoke with {name} died with status {code}. Was it out of memory?")
    answer = read_json(scratch / "answer.json")
    if "error" in answer:
        raise _ERRORS[answer["exit_code"]](answer["error"])
    return [Performance.model_validate(entry) for entry in answer["performances"]]


@dataclass(frozen=True)
class _Timed:
    samples: Audio
    seconds_to_first: float
    seconds_to_last: float


def _perform_here(order: Order, scratch: Path) -> list[Performance]:
    started = time.perf_counter()
    with load(order.bundle, order.target) as speaker:
        opening = time.perf_counter() - started
        return [
            _performance(order, speaker, voice, language, opening, scratch / str(index))
            for index, (voice, language) in enumerate(_cast(speaker, order))
        ]


def _cast(speaker: Speaker, order: Order) -> list[tuple[str | None, str]]:
    """Each voice with each language. A voice of None is the engine's own choice for the language."""
    language_of = speaker.engine.language_of
    voices: list[str | None] = [*(speaker.voices if order.voices == ALL else order.voices)] or [None]
    if not order.languages:
        return [(voice, language_of(voice)) for voice in voices]
    cast = []
    for language in speaker.languages if order.languages == ALL else order.languages:
        natives = [voice for voice in voices if language_of(voice) == language] if order.voices == ALL else []
        cast += [(voice, language) for voice in natives or voices]
    return cast


def _performance(
    order: Order, speaker: Speaker, voice: str | None, language: str, opening: float, folder: Path
) -> Performance:
    bundle, texts = speaker.bundle, order.sentences.sentences(language)
    performance = Performance(
        name=order.name,
        label=speaker.label,
        language=language,
        takes=[],
        voice=short_names(filter(os.path.isfile, order.voices)).get(voice or "", voice),
        target=speaker.target,
        stand_in=bundle.stand_in,
        hop_length=bundle.manifest.details.get("hop_length"),
    )
    if not texts:
        return performance

    def speak(index: int) -> _Timed:
        started = time.perf_counter()
        # One seed per sentence, so that every bundle gets the same noise for it.
        request = speaker.request(texts[index], voice=voice, language=language, seed=order.seed * 1_000_003 + index)
        # Straight from the engine, since silence is for the gates to judge.
        pieces = [(samples, time.perf_counter() - started) for samples in speaker.engine.stream(request)]
        return _Timed(np.concatenate([samples for samples, _ in pieces]), pieces[0][1], pieces[-1][1])

    folder.mkdir()
    cold, firsts, lasts, sample_count = None, [], [], 0
    for index, text in enumerate(progress(texts, f"{order.name} speaks {language}", len(texts))):
        performance.takes.append(take := Take(text=text, file=folder / f"{index}.npy", sample_rate=speaker.sample_rate))
        try:
            cold = cold or speak(index)
            timed = speak(index)
        except Unspeakable as error:
            take.refusal = first_line(error)
            np.save(take.file, np.zeros(0, np.float32))
            continue
        np.save(take.file, timed.samples)
        firsts.append(timed.seconds_to_first)
        lasts.append(timed.seconds_to_last)
        sample_count += len(timed.samples)
    if cold is None:
        return performance
    performance.cost = Cost(
        bytes=sum(record.bytes for name, record in bundle.manifest.files.items() if not name.startswith("probes/")),
        # Engines open graphs when first needed, so loading includes what the first call costs over its repeat.
        load_seconds=opening + max(0.0, cold.seconds_to_last - lasts[0]),
        first_audio_seconds=statistics.median(firsts),
        cold_real_time_factor=(opening + cold.seconds_to_last) * speaker.sample_rate / max(1, len(cold.samples)),
        real_time_factor=sum(lasts) * speaker.sample_rate / max(1, sample_count),
        peak_memory_bytes=_peak_memory(),
    )
    return performance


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
        performances = _perform_here(Order.model_validate(read_json(scratch / "order.json")), scratch)
        write_json(scratch / "answer.json", {"performances": [entry.model_dump(mode="json") for entry in performances]})
    except VoxkilnError as error:
        write_json(scratch / "answer.json", {"error": str(error), "exit_code": error.exit_code})
    except KeyboardInterrupt:
        # The parent got the same Ctrl-C, and does the talking.
        pass


if __name__ == "__main__":
    _main(Path(sys.argv[1]))
