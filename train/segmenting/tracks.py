"""A recording of any length, read once. Its samples go to disk, and its speech regions and cepstra stay in memory."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import soxr
from numpy.typing import NDArray

from voxkiln.runtime.audio.files import BLOCK_FRAMES, as_mono, read_blocks, stated_seconds
from voxkiln.runtime.audio.measures import mel_filters
from voxkiln.runtime.audio.samples import Audio
from voxkiln.runtime.console import progress
from voxkiln.runtime.errors import InputError
from voxkiln.train.corpus.activity import RATE, WINDOW, Detector, runs

HOP, FFT, BANDS, CEPSTRA = 320, 512, 32, 13
FRAMES_PER_SECOND = RATE // HOP
# In frames. A stop's closure can be this long too, so not every gap lies between words.
SHORTEST_GAP = 5
# The detector reports the end of speech late, so only its long silences count. They tell speech from music.
SHORTEST_UNVOICED = 15
ABOVE_NOISE_DB, BELOW_SPEECH_DB = 5, 24
MOST_HOURS = 24
_COSINES = np.cos(np.pi / BANDS * np.outer(np.arange(BANDS) + 0.5, np.arange(CEPSTRA))).astype(np.float32)
# Features with a row for each frame. A whole recording's or script's are float16, which halves their memory.
Frames = NDArray[np.floating]


@dataclass(frozen=True)
class Track:
    path: Path
    sample_rate: int
    # Raw mono float32.
    samples_file: Path
    seconds: float
    # [frames, CEPSTRA].
    cepstra: Frames
    # Stretches of speech without a gap, in frames.
    regions: list[tuple[int, int]]

    def audio(self, start: float, end: float) -> Audio:
        first, last = (round(seconds * self.sample_rate) for seconds in (start, end))
        return np.fromfile(self.samples_file, np.float32, last - first, offset=4 * first)


def analysed(samples: Audio) -> tuple[Audio, Audio]:
    """The cepstra and the level in dB of each whole frame of audio at 16 kHz."""
    if len(samples) < FFT:
        return np.zeros((0, CEPSTRA), np.float32), np.zeros(0, np.float32)
    frames = np.lib.stride_tricks.sliding_window_view(samples, FFT)[::HOP]
    mel = np.square(np.abs(np.fft.rfft(frames * np.hanning(FFT)))) @ mel_filters(RATE, FFT, BANDS).T
    # A floor that follows each frame hides the difference between a room's noise and a synthesiser's silence.
    cepstra = np.log(mel + 1e-4 * mel.max(axis=1, keepdims=True) + 1e-12) @ _COSINES
    # Without the lowest band, where hum is, and with weight on the fricatives.
    level = 10 * np.log10(mel[:, 1:] @ np.linspace(1, 6, BANDS - 1) + 1e-12)
    return cepstra.astype(np.float32), level.astype(np.float32)


def read_track(path: Path, samples_file: Path) -> Track:
    detector, held = Detector(), np.zeros((FFT - HOP) // 2, np.float32)
    cepstra, levels, chances = [], [], []
    rate = count = 0
    with samples_file.open("wb") as file:
        for mono, narrow, rate in _resampled(path):
            if (count := count + file.write(mono.tobytes()) // 4) > MOST_HOURS * 3600 * rate:
                raise InputError(f"{path} lasts over {MOST_HOURS} hours, which is the limit. Split it.")
            # The detector misses a faint voice.
            chances.append(detector(narrow * min(10, 0.5 / np.abs(narrow).max(initial=1e-6))))
            block, level = analysed(held := np.concatenate([held, narrow]))
            cepstra.append(block.astype(np.float16))
            levels.append(level)
            held = held[len(level) * HOP :]
    if not sum(map(len, chances)):
        return Track(path, rate or RATE, samples_file, count / (rate or RATE), np.zeros((0, CEPSTRA), np.float32), [])
    regions = _speech_regions(np.concatenate(levels), np.concatenate(chances))
    return Track(path, rate, samples_file, count / rate, np.concatenate(cepstra), regions)


def _resampled(path: Path) -> Iterator[tuple[Audio, Audio, int]]:
    stream, seconds, rate = None, stated_seconds(path), 0
    blocks = read_blocks(path)
    if seconds is None or seconds > 60:
        first = next(blocks, None)
        total = int(seconds * first[1] / BLOCK_FRAMES) + 1 if seconds and first else None
        blocks = progress(chain(filter(None, [first]), blocks), f"listening to {path.name}", total)
    for block, rate in blocks:
        mono = np.nan_to_num(as_mono(block)).clip(-4, 4)
        stream = stream or soxr.ResampleStream(rate, RATE, 1)
        yield mono, stream.resample_chunk(mono), rate
    if stream:
        yield (nothing := np.zeros(0, np.float32)), stream.resample_chunk(nothing, last=True), rate


def _speech_regions(level: Audio, chances: Audio) -> list[tuple[int, int]]:
    chance = chances[np.minimum((np.arange(len(level)) * HOP + HOP // 2) // WINDOW, len(chances) - 1)]
    if not (voiced := chance > 0.5).any():
        return []
    audible = np.zeros(len(level), bool)
    # A minute at a time, since a recording's level and its noise drift.
    for minute in np.array_split(np.arange(len(level)), max(1, len(level) // (60 * FRAMES_PER_SECOND))):
        speech = np.median(level[minute][voiced[minute]] if voiced[minute].any() else level[voiced])
        noise = min(np.percentile(level[minute], 3), speech - 15)
        audible[minute] = level[minute] > max(noise + ABOVE_NOISE_DB, speech - BELOW_SPEECH_DB)
    for start, end in runs(chance < 0.1):
        if end - start >= SHORTEST_UNVOICED:
            # The detector reports the start of speech late, too.
            audible[start : end - SHORTEST_GAP] = False
    return [
        (start, end) for start, end in runs(audible, SHORTEST_GAP - 1) if end - start > 3 and voiced[start:end].any()
    ]
