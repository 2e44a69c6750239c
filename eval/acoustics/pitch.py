"""Pitch by autocorrelation, corrected for the window as Boersma (1993) does."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from voxkiln.runtime.audio.samples import Audio

LOWEST_HZ, HIGHEST_HZ = 60, 500
WINDOW_SECONDS, STEP_SECONDS = 0.05, 0.01
FRAMES_AT_ONCE = 500
# A frame is voiced above this autocorrelation peak, and only within 20 dB of the loud frames.
VOICED_ABOVE, LOUD_WITHIN = 0.45, 0.01


@dataclass(frozen=True)
class PitchTrack:
    """One entry per frame. `hertz` and `periodicity` mean nothing where a frame is not voiced."""

    hertz: Audio
    periodicity: Audio
    voiced: NDArray[np.bool_]


@dataclass(frozen=True)
class VoicePitch:
    """Medians over the voiced frames, and the interquartile range."""

    hertz: float
    periodicity: float
    range_semitones: float


def voice_pitch(clips: Iterable[Audio], sample_rate: int) -> VoicePitch | None:
    return summarise_pitch([track_pitch(clip, sample_rate) for clip in clips])


def summarise_pitch(tracks: Sequence[PitchTrack]) -> VoicePitch | None:
    """None if no frame is voiced."""
    if not any(track.voiced.any() for track in tracks):
        return None
    low, middle, high = np.percentile(np.concatenate([track.hertz[track.voiced] for track in tracks]), [25, 50, 75])
    periodicity = np.median(np.concatenate([track.periodicity[track.voiced] for track in tracks]))
    return VoicePitch(float(middle), float(periodicity), float(12 * np.log2(high / low)))


def track_pitch(audio: Audio, sample_rate: int, step: int | None = None) -> PitchTrack:
    """Frame n is centred on the middle of the nth `step` of samples."""
    size, step = round(WINDOW_SECONDS * sample_rate), step or round(STEP_SECONDS * sample_rate)
    padded = np.pad(audio, (max(0, size - step) // 2, size))
    frames = sliding_window_view(padded, size)[::step][: max(1, len(audio) // step)]
    window = np.hanning(size).astype(np.float32)
    blocks = (frames[start : start + FRAMES_AT_ONCE] for start in range(0, len(frames), FRAMES_AT_ONCE))
    correlation = np.concatenate(
        [_autocorrelation((block - block.mean(axis=1, keepdims=True)) * window)[:, :size].copy() for block in blocks]
    )
    energy = correlation[:, :1]
    lags = np.arange(sample_rate // HIGHEST_HZ, sample_rate // LOWEST_HZ + 1)
    taper = _autocorrelation(window)
    peaks = correlation[:, lags] / np.maximum(energy, 1e-20) * (taper[0] / taper[lags])
    # Every multiple of the period peaks as high as the period does, so favour the shortest.
    best = (peaks - 0.05 * np.log2(lags)).argmax(axis=1)
    height = peaks[np.arange(len(best)), best].clip(max=1).astype(np.float32)
    loud = energy[:, 0] > LOUD_WITHIN * np.percentile(energy, 95)
    return PitchTrack((sample_rate / lags[best]).astype(np.float32), height, loud & (height > VOICED_ABOVE))


def _autocorrelation(frames: Audio) -> Audio:
    spectrum = np.fft.rfft(frames, 1 << (2 * frames.shape[-1] - 1).bit_length())
    return np.asarray(np.fft.irfft(np.abs(spectrum) ** 2), dtype=np.float32)
