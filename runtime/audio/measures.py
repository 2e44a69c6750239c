"""Distances between two tensors or two waveforms, in numpy alone. NaN never compares as equal."""

import math
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxkiln.runtime.audio.samples import Audio

# The SNR given to identical tensors, since a JSON report cannot hold infinity.
EXACT_DB = 300.0


def largest_error(reference: NDArray[Any], actual: NDArray[Any]) -> float:
    """NaN if the shapes differ or a value is not finite."""
    if not _comparable(reference, actual):
        return math.nan
    return float(np.abs(reference.astype(np.float64) - actual).max(initial=0))


def snr_db(reference: NDArray[Any], actual: NDArray[Any]) -> float:
    """The reference's energy over the error's. NaN if the shapes differ or a value is not finite."""
    if not _comparable(reference, actual):
        return math.nan
    signal = reference.astype(np.float64)
    noise = float(np.square(signal - actual).sum())
    if noise == 0:
        return EXACT_DB
    return min(EXACT_DB, 10 * math.log10(max(float(np.square(signal).sum()), 1e-300) / noise))


def cosine(reference: NDArray[Any], actual: NDArray[Any]) -> float:
    """NaN if the shapes differ, a value is not finite or either is all zeros."""
    if not _comparable(reference, actual):
        return math.nan
    left, right = reference.astype(np.float64).ravel(), actual.astype(np.float64).ravel()
    lengths = float(np.linalg.norm(left) * np.linalg.norm(right))
    return float(left @ right) / lengths if lengths else math.nan


def level_gap_db(reference: NDArray[Any], actual: NDArray[Any]) -> float:
    """How much louder or quieter `actual` is. NaN if a value is not finite."""
    powers = [float(np.square(waveform, dtype=np.float64).mean()) for waveform in (reference, actual)]
    if not all(map(math.isfinite, powers)):
        return math.nan
    return abs(10 * math.log10(max(powers[1], 1e-20) / max(powers[0], 1e-20)))


def mel_power(audio: Audio, sample_rate: int, fft: int, hop: int, bands: int) -> Audio:
    """[frames, bands], as librosa's melspectrogram gives it."""
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(audio, fft // 2), fft)[::hop]
    power = np.abs(np.fft.rfft(frames * np.hanning(fft + 1)[:-1])) ** 2
    return np.asarray(power @ mel_filters(sample_rate, fft, bands).T, dtype=np.float32)


def log_mel_db(audio: Audio, sample_rate: int, bands: int = 80) -> Audio:
    """[frames, bands] of Slaney mel power in dB, floored at -50."""
    return np.asarray(10 * np.log10(np.maximum(mel_power(audio, sample_rate, 1024, 256, bands), 1e-5)), np.float32)


def log_mel_distance_db(reference: Audio, actual: Audio, sample_rate: int) -> float:
    """Mean absolute log-mel difference. NaN unless the lengths are equal and the samples finite."""
    if not _comparable(reference, actual):
        return math.nan
    return float(np.abs(log_mel_db(reference, sample_rate) - log_mel_db(actual, sample_rate)).mean())


def warped_log_mel_db(reference: Audio, actual: Audio, sample_rate: int) -> float:
    """Mean log-mel distance along the best alignment by dynamic time warping, in which no frame is skipped."""
    rows, columns = log_mel_db(reference, sample_rate), log_mel_db(actual, sample_rate)
    totals = np.full(len(columns) + 1, np.inf)
    totals[0] = 0
    for row in rows:
        costs = np.abs(columns - row).mean(axis=1, dtype=np.float64)
        # A diagonal step counts twice, so that every path has the same total weight.
        entered = np.minimum(totals[:-1] + 2 * costs, totals[1:] + costs)
        # A cell is reached from the previous row or from its left. A running minimum finds the cheaper, without a loop.
        along = np.cumsum(costs)
        totals = np.append(np.inf, np.minimum.accumulate(entered - along) + along)
    return max(0.0, float(totals[-1] / (len(rows) + len(columns))))


@cache
def mel_filters(sample_rate: int, fft: int, bands: int) -> Audio:
    """[bands, fft / 2 + 1], equal to librosa's default filters. librosa is too large for a plain install."""
    # Slaney's scale is linear up to mel 15 (1 kHz) and logarithmic above.
    log_step = math.log(6.4) / 27
    mels = np.linspace(0, 15 + math.log(sample_rate / 2000) / log_step, bands + 2)
    edges = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp((mels - 15) * log_step))[:, None]
    low, centre, high = edges[:-2], edges[1:-1], edges[2:]
    hertz = np.fft.rfftfreq(fft, 1 / sample_rate)
    triangles = np.minimum((hertz - low) / (centre - low), (high - hertz) / (high - centre)).clip(0)
    return np.asarray(triangles * 2 / (high - low), dtype=np.float32)


def _comparable(reference: NDArray[Any], actual: NDArray[Any]) -> bool:
    return reference.shape == actual.shape and bool(np.isfinite(reference).all() and np.isfinite(actual).all())
