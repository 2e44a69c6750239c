"""Warnings about clips that are accepted for training. A finding never removes a clip."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from statistics import median

import numpy as np

from voxkiln.runtime.audio.files import as_mono, read_audio, read_channels
from voxkiln.runtime.audio.samples import Audio
from voxkiln.runtime.console import progress
from voxkiln.runtime.engines.vits.voice import RESERVED
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.text.front_end import Phonemizer
from voxkiln.train.corpus.metadata import Row
from voxkiln.train.corpus.screening import Accepted, Screening, worker_pool

CLIPPED_SHARE = 0.001
# An outlier is this many robust standard deviations from its speaker's median, and at least the amount below.
DEVIATIONS = 3.5
RATE_FACTOR, LEVEL_DB = 1.4, 8.0
FEWEST_FOR_OUTLIERS = 8
RARE_BELOW = 5
BAND_HZ, CLIFF_HZ, CLIFF_DB, NARROWEST_HZ = 100, 700, 27, 3100
# A share of the voice's Nyquist frequency. Audio recorded at 16 kHz falls below it for a voice at 22,050 Hz.
LEAST_BANDWIDTH = 0.75


@dataclass(frozen=True)
class Finding:
    kind: str
    line: int
    id: str
    detail: str

    @classmethod
    def about(cls, row: Row, kind: str, detail: str) -> "Finding":
        return cls(kind, row.line, row.id, detail)


@dataclass(frozen=True)
class Measured:
    clip: Accepted
    seconds: float
    # Symbols a second, or letters where there is no phonemizer.
    rate: float
    level_db: float
    clipped_share: float
    recorded_rate: int
    # The frequency at which the clip's spectrum ends, if that is well below its Nyquist frequency.
    bandwidth_hz: int | None


@dataclass(frozen=True)
class Coverage:
    counts: dict[str, int]
    rare: list[str]
    # Symbols of ordinary text in the language that no clip has.
    missing: list[str]


def measure(screening: Screening) -> list[Measured]:
    clips = screening.accepted
    with worker_pool(len(clips)) as pool:
        measured = pool.map(partial(_measured, screening.sample_rate), clips, chunksize=16)
        return list(progress(measured, "measuring clips", len(clips)))


def _measured(sample_rate: int, clip: Accepted) -> Measured:
    channels, recorded_rate = read_channels(clip.row.audio)
    seconds = clip.samples / sample_rate
    rate = sum(map(str.isalnum, clip.symbols or clip.row.text)) / seconds
    level = 10 * math.log10(float(np.square(read_audio(clip.audio)[0]).mean()) + 1e-12)
    clipped, bandwidth = max(map(_clipped_share, channels.T)), _bandwidth(as_mono(channels), recorded_rate)
    return Measured(clip, seconds, rate, level, clipped, recorded_rate, bandwidth)


def _bandwidth(samples: Audio, sample_rate: int) -> int | None:
    """The frequency of a sharp cut-off, as in telephone or upsampled audio. Natural speech falls off gradually."""
    size = sample_rate // BAND_HZ
    frames = np.pad(samples, (0, -len(samples) % size)).reshape(-1, size)
    level = 10 * np.log10(np.square(np.abs(np.fft.rfft(frames * np.blackman(size)))).mean(axis=0) + 1e-20)
    beyond, width = np.maximum.accumulate(level[::-1])[::-1], CLIFF_HZ // BAND_HZ
    cliffs = np.flatnonzero(level[:-width] - beyond[width:] > CLIFF_DB)
    cliffs = cliffs[cliffs >= NARROWEST_HZ // BAND_HZ]
    return int(cliffs[0] + width) * BAND_HZ if len(cliffs) else None


def _clipped_share(samples: Audio) -> float:
    """Flat tops count at any height, since a clipped recording may have been turned down afterwards."""
    size = np.abs(samples)
    top = size >= min(float(size.max()), 1.0) * 0.9999
    return float((top[2:] & top[1:-1] & top[:-2]).mean()) if size.max() > 0 else 0.0


def findings(clips: Sequence[Measured], sample_rate: int) -> list[Finding]:
    found = [*_duplicates(clips), *(finding for clip in clips for finding in _findings_in(clip, sample_rate))]
    by_speaker = defaultdict(list)
    for clip in clips:
        by_speaker[clip.clip.row.speaker].append(clip)
    for group in by_speaker.values():
        for clip, usual in _outliers(group, [math.log(clip.rate) for clip in group], math.log(RATE_FACTOR)):
            times = clip.rate / math.exp(usual)
            cause = "is the recording cut short" if times > 1 else "does the text lack words"
            found.append(Finding.about(clip.clip.row, "speaking rate", f"{times:.1f} times the usual rate; {cause}?"))
        for clip, usual in _outliers(group, [clip.level_db for clip in group], LEVEL_DB):
            found.append(Finding.about(clip.clip.row, "level", f"{clip.level_db - usual:+.0f} dB from the usual level"))
    return found


def _findings_in(clip: Measured, sample_rate: int) -> Iterator[Finding]:
    row = clip.clip.row
    if clip.clipped_share >= CLIPPED_SHARE:
        yield Finding.about(row, "clipped", f"{clip.clipped_share:.1%} of the samples are flat at the peak")
    if clip.recorded_rate < sample_rate:
        yield Finding.about(row, "low sample rate", f"{clip.recorded_rate} Hz will sound dull at {sample_rate} Hz")
    elif clip.bandwidth_hz and clip.bandwidth_hz < LEAST_BANDWIDTH * sample_rate / 2:
        yield Finding.about(row, "low sample rate", f"it has no sound above {clip.bandwidth_hz} Hz, and will be dull")
    if reserved := sorted(set(clip.clip.symbols) & set(RESERVED)):
        yield Finding.about(row, "reserved symbol", f"{' '.join(reserved)} will be left out")


def _duplicates(clips: Sequence[Measured]) -> Iterator[Finding]:
    first_audio: dict[str, Row] = {}
    first_text: dict[tuple[str | None, str], Row] = {}
    for clip in clips:
        row = clip.clip.row
        # The prepared file is named after the recording's content.
        same_audio = first_audio.setdefault(clip.clip.audio.name, row)
        same_text = first_text.setdefault((row.speaker, row.text.casefold()), row)
        if same_audio is not row:
            text = "is the same too" if same_audio.text == row.text else "differs, so one of them is wrong"
            yield Finding.about(row, "duplicate audio", f"a copy of line {same_audio.line}'s audio; the text {text}")
        elif same_text is not row:
            yield Finding.about(row, "duplicate text", f"the same as on line {same_text.line}")


def _outliers(clips: Sequence[Measured], values: Sequence[float], least: float) -> list[tuple[Measured, float]]:
    """The clips whose values are outliers, each with the median of all the values."""
    if len(clips) < FEWEST_FOR_OUTLIERS:
        return []
    usual = median(values)
    tolerance = max(least, DEVIATIONS * 1.4826 * median(abs(value - usual) for value in values))
    return [(clip, usual) for clip, value in zip(clips, values, strict=True) if abs(value - usual) > tolerance]


def coverage(clips: Sequence[Accepted], front_end: Phonemizer, ordinary_texts: Iterable[str]) -> Coverage:
    counts = Counter(symbol for clip in clips for symbol in clip.symbols if symbol != " ")
    needed: set[str] = set()
    for text in ordinary_texts:
        with suppress(InputError):
            needed.update(*front_end.prose(text))
    rare = sorted(symbol for symbol, count in counts.items() if count < RARE_BELOW)
    return Coverage(dict(counts.most_common()), rare, sorted(needed - counts.keys() - {" "}))
