"""Decide which rows can be trained on, and keep each clip's resampled, trimmed audio for next time."""

import hashlib
import io
import multiprocessing
import signal
import wave
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

import numpy as np

from voxkiln.runtime.audio.files import read_audio, stated_seconds
from voxkiln.runtime.audio.samples import Audio, fault_in, resample
from voxkiln.runtime.console import progress
from voxkiln.runtime.cores import usable_cores
from voxkiln.runtime.errors import InputError, SetupError, first_line
from voxkiln.runtime.storage import cache_folder, digest, replacing, sha256
from voxkiln.train.corpus.activity import trimmed
from voxkiln.train.corpus.directions import is_only_directions
from voxkiln.train.corpus.metadata import LONGEST_TEXT, Corpus, Rejection, Row
from voxkiln.train.corpus.misfit import Misfit, find_misfit
from voxkiln.train.corpus.options import ClipRules
from voxkiln.train.distributed.orphans import end_with_parent

DEFAULT_SAMPLE_RATE = 22_050
HOP_LENGTH = 256
# A file this many times the longest clip is refused from its header, unread.
UNREAD_FACTOR = 3
PROCESSES_FROM_CLIPS = 1000
NO_WORDS = "the text only describes a sound; if its words are spoken, remove the brackets"


@dataclass(frozen=True)
class Accepted:
    row: Row
    symbols: str
    # In the feature cache, named after the recording's content and the settings.
    audio: Path
    samples: int


@dataclass(frozen=True)
class Screening:
    sample_rate: int
    accepted: list[Accepted]
    rejected: list[Rejection]
    misfit: Misfit | None


def screen(corpus: Corpus, rules: ClipRules, read: Callable[[str], str] | None) -> Screening:
    """`read` gives a transcript's symbols. Without it, the checks on symbols are left out."""
    preparer = _Preparer(rules)
    # The phonemizer stays in this process, and works while the pool reads ahead.
    with worker_pool(len(corpus.rows)) as pool:
        audio = pool.map(preparer.outcome, [row.audio for row in corpus.rows], chunksize=16)
        outcomes: list[Accepted | Rejection] = []
        lengths = []
        for row, stored in progress(zip(corpus.rows, audio, strict=True), "reading clips", len(corpus.rows)):
            if rules.check_fit and is_only_directions(row.text[:LONGEST_TEXT]):
                outcomes.append(Rejection(row.line, row.id, NO_WORDS))
                continue
            outcomes.append(_judge(row, stored, preparer.sample_rate, read))
            if not isinstance(stored, str):
                lengths.append((row, stored[1] / preparer.sample_rate))
    rejected = [*corpus.rejected, *(outcome for outcome in outcomes if isinstance(outcome, Rejection))]
    accepted = [outcome for outcome in outcomes if isinstance(outcome, Accepted)]
    misfit = find_misfit(lengths) if rules.check_fit else None
    return Screening(preparer.sample_rate, accepted, sorted(rejected, key=lambda rejection: rejection.line), misfit)


@contextmanager
def worker_pool(clips: int) -> Iterator[Executor]:
    """Threads share the interpreter lock for half of a clip's work, but processes take a second to start."""
    workers = min(8, usable_cores())
    pool: Executor = ThreadPoolExecutor(workers)
    if clips >= PROCESSES_FROM_CLIPS:
        pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _follow_parent)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def _follow_parent() -> None:
    # Ctrl-C is the parent's to handle.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    end_with_parent()


def _judge(
    row: Row, stored: tuple[Path, int] | str, rate: int, read: Callable[[str], str] | None
) -> Accepted | Rejection:
    try:
        if len(row.text) > LONGEST_TEXT:
            raise InputError(f"the text has {len(row.text)} characters, more than any clip can say")
        if isinstance(stored, str):
            raise InputError(stored)
        audio, samples = stored
        symbols = read(row.text) if read else ""
        if not any(map(str.isalnum, symbols if read else row.text)):
            raise InputError("the text has nothing to pronounce")
        if "$" in symbols:
            raise InputError("$ is spoken, but as a symbol it marks the end of a text; write it in words")
        if 2 * len(symbols) + 3 > samples // HOP_LENGTH:
            seconds = samples / rate
            raise InputError(f"{len(symbols)} symbols cannot be aligned with {seconds:.1f} s; is it this clip's text?")
    except SetupError:
        raise
    except InputError as error:
        return Rejection(row.line, row.id, first_line(error))
    return Accepted(row, symbols, audio, samples)


def _store(path: Path, audio: Audio, sample_rate: int) -> None:
    """A WAV file followed by its own hash, which readers pass over."""
    # libsndfile would wait for the disk, which costs more than all the rest of a clip's work.
    encoded = io.BytesIO()
    with wave.open(encoded, "wb") as file:
        file.setparams((1, 2, sample_rate, len(audio), "NONE", ""))
        file.writeframes(np.rint(audio * 32768).clip(-32768, 32767).astype(np.int16).tobytes())
    with replacing(path) as scratch:
        scratch.write_bytes(encoded.getvalue() + hashlib.sha256(encoded.getvalue()).digest())


def _stored_samples(path: Path) -> int | None:
    """None if the file is absent or damaged."""
    content = path.read_bytes() if path.is_file() else b""
    if hashlib.sha256(content[:-32]).digest() != content[-32:]:
        return None
    with wave.open(io.BytesIO(content)) as file:
        return int(file.getnframes())


class _Preparer:
    def __init__(self, rules: ClipRules) -> None:
        self.sample_rate = rules.sample_rate or DEFAULT_SAMPLE_RATE
        self._rules = rules
        libraries = [metadata.version(name) for name in ("soundfile", "soxr", "silero-vad")]
        code = [sha256(Path(function.__code__.co_filename)) for function in (screen, read_audio, resample, trimmed)]
        self._features = cache_folder() / "features" / digest([libraries, code])[:16]

    def outcome(self, source: Path) -> tuple[Path, int] | str:
        """The cached file with its number of samples, or what is wrong with the recording."""
        try:
            audio, samples = self._cached_audio(source)
            self._check_length(samples / self.sample_rate)
        except InputError as error:
            return str(error)
        return audio, samples

    def _cached_audio(self, source: Path) -> tuple[Path, int]:
        if (seconds := stated_seconds(source) or 0) > UNREAD_FACTOR * self._rules.max_seconds:
            self._check_length(seconds)
        # A run knows its clips by this name, so it must not depend on how they are trimmed.
        cached = self._features / f"{digest([sha256(source), self.sample_rate, self._rules.trim_db])[:32]}.wav"
        if samples := _stored_samples(cached):
            return cached, samples
        audio, rate = read_audio(source)
        if fault := fault_in(audio):
            raise InputError(fault)
        audio = resample(audio, rate, self.sample_rate)
        audio = audio if self._rules.trim_db is None else trimmed(audio, self.sample_rate, self._rules.trim_db)
        # Resampling can overshoot, and float files can hold any level.
        _store(cached, audio / max(1.0, float(abs(audio).max(initial=0))), self.sample_rate)
        return cached, len(audio)

    def _check_length(self, seconds: float) -> None:
        if seconds > self._rules.max_seconds:
            raise InputError(
                f"{seconds:.1f} s is too long; split it, or raise audio.max_seconds={self._rules.max_seconds:g}"
            )
        if seconds < self._rules.min_seconds:
            raise InputError(f"{seconds:.2f} s is too short for audio.min_seconds={self._rules.min_seconds:g}")
