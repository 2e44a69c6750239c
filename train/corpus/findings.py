"""Warnings about clips that are accepted for training. A finding never removes a clip."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from statistics import median, median_low

import numpy as np

from voxkiln.runtime.audio.files import as_mono, read_audio, read_channels
from voxkiln.runtime.audio.samples import Audio
from voxkiln.runtime.console import counted, progress
from voxkiln.runtime.engines.vits.voice import RESERVED
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.text.front_end import Phonemizer
from voxkiln.train.corpus.activity import speech_share
from voxkiln.train.corpus.directions import bracketed, is_a_direction
from voxkiln.train.corpus.metadata import Row
from voxkiln.train.corpus.screening import Accepted, Screening, worker_pool

CLIPPED_SHARE = 0.001
# An outlier is this many robust standard deviations from its speaker's median, and at least the amount below.
DEVIATIONS = 3.5
RATE_FACTOR, LEVEL_DB = 1.4, 8.0
# A word or two, or letters that are spelt out, can be clipped or drawn out far more than a sentence can.
FEW_SYMBOLS, RATE_FACTOR_OF_FEW = 12, 3.0
_SPELT_OUT = re.compile(r"\b[^\W\d] [^\W\d] [^\W\d]\b")
# A clip's edges and its drawn-out last syllable take as long as up to this many symbols.
MOST_OVERHEAD = 8
# A parenthesis is taken as unspoken if it makes the text this many times too long for its clip.
PARENTHESIS_FACTOR = 1.25
# A clip holds no speech if the detector hears less than this share of it, or if this share of it is a pure tone.
LEAST_SPEECH, MOST_TONE = 0.15, 0.997
USUAL_SPEECH = 0.8
TONE_SECONDS, TONE_BINS = 0.046, 12
FEWEST_FOR_OUTLIERS = 8
RARE_BELOW = 5
BAND_HZ, CLIFF_HZ, CLIFF_DB, NARROWEST_HZ = 100, 700, 27, 3100
# A share of the voice's Nyquist frequency. Audio recorded at 16 kHz falls below it for a voice at 22,050 Hz.
LEAST_BANDWIDTH = 0.75
# What most of a speaker's clips share is one note about the corpus, if there are at least this many of them.
FEWEST_TO_SHARE = 3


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
    # The share of the clip that sounds like speech.
    speech_share: float = 1.0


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
    audio = read_audio(clip.audio)[0]
    level = 10 * math.log10(float(np.square(audio).mean()) + 1e-12)
    speech = speech_share(audio, sample_rate) if _tone_share(audio, sample_rate) < MOST_TONE else 0.0
    clipped, bandwidth = max(map(_clipped_share, channels.T)), _bandwidth(as_mono(channels), recorded_rate)
    return Measured(clip, seconds, rate, level, clipped, recorded_rate, bandwidth, speech)


def _tone_share(samples: Audio, sample_rate: int) -> float:
    """The share of the power that three in four loud frames have in a few bins. The detector takes beeps for speech."""
    size = round(TONE_SECONDS * sample_rate)
    frames = np.pad(samples, (0, -len(samples) % size)).reshape(-1, size)
    power = np.square(np.abs(np.fft.rfft(frames * np.hanning(size)))) + 1e-20
    loud = np.sort(power[power.sum(axis=1) >= power.sum(axis=1).max() / 100])
    return float(np.percentile(loud[:, -TONE_BINS:].sum(axis=1) / loud.sum(axis=1), 25))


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
    """What sets single clips apart. `shared_notes` has what most of them share."""
    found = list(_duplicates(clips))
    for group in _by_speaker(clips):
        shared, least = _shared_bandwidth(group, sample_rate), LEAST_SPEECH if _is_plainly_speech(group) else 0
        silent = [clip for clip in group if clip.speech_share < least]
        spoken = [clip for clip in group if clip.speech_share >= least]
        found += (Finding.about(clip.clip.row, "no speech", "it sounds like a tone or a noise") for clip in silent)
        found += (finding for clip in group for finding in _findings_in(clip, sample_rate, shared))
        found += _wrong_lengths(spoken)
        for clip, usual in _outliers(spoken, [clip.level_db for clip in spoken], LEVEL_DB):
            found.append(Finding.about(clip.clip.row, "level", f"{clip.level_db - usual:+.0f} dB from the usual level"))
    return found


def shared_notes(clips: Sequence[Measured], sample_rate: int) -> list[str]:
    """One note for each fault that most of a speaker's clips have."""
    groups, notes = _by_speaker(clips), []
    shared = [(hertz, group) for group in groups if (hertz := _shared_bandwidth(group, sample_rate))]
    if shared:
        count = sum(bool(_upper_limit(clip, sample_rate)) for _, group in shared for clip in group)
        limits = " to ".join(map(str, sorted({extreme(hertz for hertz, _ in shared) for extreme in (min, max)})))
        notes.append(
            f"{count} of {counted(len(clips), 'clip')} have no sound above {limits} Hz, "
            f"so a voice at {sample_rate} Hz will sound dull"
        )
    unclear = (clip for group in groups if not _is_plainly_speech(group) for clip in group)
    if count := sum(clip.speech_share < LEAST_SPEECH for clip in unclear):
        notes.append(f"{count} of {counted(len(clips), 'clip')} sound like tones or noise, and not like speech")
    return notes


def _by_speaker(clips: Sequence[Measured]) -> list[list[Measured]]:
    groups = defaultdict(list)
    for clip in clips:
        groups[clip.clip.row.speaker].append(clip)
    return list(groups.values())


def _is_plainly_speech(clips: Sequence[Measured]) -> bool:
    """The detector's word on one clip counts only if it recognises this speaker's other clips."""
    return median(clip.speech_share for clip in clips) >= USUAL_SPEECH


def _upper_limit(clip: Measured, sample_rate: int) -> int | None:
    """The frequency above which the clip has no sound, if a voice at this rate would have some."""
    if clip.bandwidth_hz and clip.bandwidth_hz < LEAST_BANDWIDTH * min(sample_rate, clip.recorded_rate) / 2:
        return clip.bandwidth_hz
    return clip.recorded_rate // 2 if clip.recorded_rate < sample_rate else None


def _shared_bandwidth(clips: Sequence[Measured], sample_rate: int) -> int | None:
    limits = [limit for clip in clips if (limit := _upper_limit(clip, sample_rate))]
    return median_low(limits) if len(limits) >= max(FEWEST_TO_SHARE, len(clips) / 2) else None


def _findings_in(clip: Measured, sample_rate: int, shared_bandwidth: int | None) -> Iterator[Finding]:
    row, limit = clip.clip.row, _upper_limit(clip, sample_rate)
    if clip.clipped_share >= CLIPPED_SHARE:
        yield Finding.about(row, "clipped", f"{clip.clipped_share:.1%} of the samples are flat at the peak")
    if limit and limit < LEAST_BANDWIDTH * (shared_bandwidth or math.inf):
        if limit == clip.recorded_rate // 2:
            yield Finding.about(row, "low sample rate", f"{clip.recorded_rate} Hz will sound dull at {sample_rate} Hz")
        # One short word may have no high sounds of its own.
        elif clip.seconds >= 1:
            yield Finding.about(row, "low sample rate", f"it has no sound above {limit} Hz, and will be dull")
    # eSpeak itself writes ^ for some Russian sounds, which no edit of the row would change.
    if reserved := sorted(set(clip.clip.symbols) & set(RESERVED) & set(row.text)):
        yield Finding.about(row, "reserved symbol", f"{' '.join(reserved)} will be left out")
    if direction := next(filter(is_a_direction, bracketed(row.text)), None):
        yield _unspoken(row, direction)


def _unspoken(row: Row, part: str) -> Finding:
    return Finding.about(row, "stage direction", f"training takes {part[:60]!r} as spoken; if it is not, remove it")


def _wrong_lengths(clips: Sequence[Measured]) -> Iterator[Finding]:
    """Clips that are far longer or shorter than their texts, at the pace of the speaker's other clips."""
    if len(clips) < FEWEST_FOR_OUTLIERS:
        return
    seconds = np.array([clip.seconds for clip in clips])
    symbols = seconds * [clip.rate for clip in clips]
    overhead = min(range(MOST_OVERHEAD + 1), key=lambda extra: _deviation(np.log((symbols + extra) / seconds).tolist()))
    paces = np.log((symbols + overhead) / seconds)
    tolerance = max(math.exp(DEVIATIONS * _deviation(paces.tolist())), RATE_FACTOR)
    for clip, count, times in zip(clips, symbols, np.exp(paces - np.median(paces)), strict=True):
        row, parts = clip.clip.row, bracketed(clip.clip.row.text)
        if any(map(is_a_direction, parts)) and times > 1:
            continue
        outside = 1 - _letters("".join(parts)) / max(1, _letters(row.text))
        times_without = times * (outside * count + overhead) / (count + overhead)
        few = count < FEW_SYMBOLS or _SPELT_OUT.search(row.text)
        if parts and times > PARENTHESIS_FACTOR and 1 / times < times_without < times:
            yield _unspoken(row, max(parts, key=len))
        elif max(times, 1 / times) > max(tolerance, RATE_FACTOR_OF_FEW if few else 0):
            cause = "is the recording cut short" if times > 1 else "does the text lack words"
            yield Finding.about(row, "speaking rate", f"{times:.1f} times the usual rate; {cause}?")


def _letters(text: str) -> int:
    return sum(map(str.isalnum, text))


def _deviation(values: Sequence[float]) -> float:
    """A standard deviation that outliers do not sway."""
    usual = median(values)
    return 1.4826 * median(abs(value - usual) for value in values)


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
    tolerance = max(least, DEVIATIONS * _deviation(values))
    return [(clip, usual) for clip, value in zip(clips, values, strict=True) if abs(value - usual) > tolerance]


def coverage(clips: Sequence[Accepted], front_end: Phonemizer, ordinary_texts: Iterable[str]) -> Coverage:
    counts = Counter(symbol for clip in clips for symbol in clip.symbols if symbol not in (" ", *RESERVED))
    needed: set[str] = set()
    for text in ordinary_texts:
        with suppress(InputError):
            needed.update(*front_end.prose(text))
    rare = sorted(symbol for symbol, count in counts.items() if count < RARE_BELOW)
    return Coverage(dict(counts.most_common()), rare, sorted(needed - counts.keys() - {" ", *RESERVED}))
