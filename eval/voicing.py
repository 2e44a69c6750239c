"""Pitch, periodicity and frame-rate buzz: what a mel loss and a recogniser can both miss."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from voxkiln.runtime.audio import Audio

LOWEST_HZ, HIGHEST_HZ = 60, 500
WINDOW_SECONDS, STEP_SECONDS = 0.05, 0.01
# A frame is voiced above this autocorrelation peak, and counts only within 20 dB of the loud frames.
VOICED_ABOVE, LOUD_WITHIN = 0.45, 0.01
BUZZ_FRAMES = 16
LARGEST_BUZZ = 0.1


@dataclass(frozen=True)
class Voicing:
    """One entry per voiced frame."""

    hertz: Audio
    periodicity: Audio


def voicing(audio: Audio, sample_rate: int) -> Voicing:
    """By autocorrelation, corrected for the window as Boersma (1993) does."""
    size = round(WINDOW_SECONDS * sample_rate)
    frames = sliding_window_view(np.pad(audio, (0, max(0, size - len(audio)))), size)
    frames = frames[:: round(STEP_SECONDS * sample_rate)]
    window = np.hanning(size).astype(np.float32)
    correlation = _autocorrelation((frames - frames.mean(axis=1, keepdims=True)) * window)
    correlation = correlation[correlation[:, 0] > LOUD_WITHIN * np.percentile(correlation[:, 0], 95)]
    lags = np.arange(sample_rate // HIGHEST_HZ, sample_rate // LOWEST_HZ + 1)
    taper = _autocorrelation(window)
    peaks = correlation[:, lags] / correlation[:, :1] * (taper[0] / taper[lags])
    # Every multiple of the period peaks as high as the period does, so favour the shortest.
    best = (peaks - 0.05 * np.log2(lags)).argmax(axis=1)
    height = peaks[np.arange(len(best)), best].clip(max=1)
    voiced = height > VOICED_ABOVE
    return Voicing((sample_rate / lags[best][voiced]).astype(np.float32), height[voiced].astype(np.float32))


def frame_buzz(audio: Audio, hop_length: int) -> float:
    """The share of energy that repeats exactly once per model frame: near 0 for speech, 1 for a pure buzz.

    Speech drifts in pitch and phase, so averaging neighbouring frames cancels it, even for a voice as
    low as the frame rate. A buzz is locked to the frames and survives the average.
    """
    block = BUZZ_FRAMES * hop_length
    blocks = np.pad(audio, (0, -len(audio) % block)).reshape(-1, BUZZ_FRAMES, hop_length).astype(np.float64)
    blocks -= blocks.mean(axis=(1, 2), keepdims=True)
    energy = np.square(blocks).sum()
    if energy == 0:
        return 0.0
    locked = np.square(blocks.mean(axis=1)).sum() * BUZZ_FRAMES / energy
    # Unrelated frames leave 1 / BUZZ_FRAMES of their energy in the average.
    return float(max(0.0, (locked * BUZZ_FRAMES - 1) / (BUZZ_FRAMES - 1)))


def _autocorrelation(frames: Audio) -> Audio:
    spectrum = np.fft.rfft(frames, 2 * frames.shape[-1])
    return np.asarray(np.fft.irfft(np.abs(spectrum) ** 2), dtype=np.float32)
