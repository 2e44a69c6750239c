"""Loudness by ITU-R BS.1770, and a limiter that keeps a gain from clipping."""

import math

import numpy as np
from numpy.typing import NDArray

from voxkiln.runtime.audio.samples import Audio, resampled

# For mono speech. Played on two channels, it is the -16 LUFS that podcasts and voice assistants ask for.
DEFAULT_LUFS = -19.0
# -1 dBFS, which leaves room for the peaks that resampling and lossy codecs add.
CEILING = 10 ** (-1 / 20)
_RATE = 48_000
# The standard's K-weighting at that rate, as numerators and denominators: a high shelf, and then a high-pass.
_BIQUADS = (
    ((1.53512485958697, -2.69169618940638, 1.19839281085285), (1.0, -1.69065929318241, 0.73248077421585)),
    ((1.0, -2.0, 1.0), (1.0, -1.99004745483398, 0.99007225036621)),
)
# A block lasts 400 ms, and one starts every 100 ms.
_STEP, _STEPS_IN_A_BLOCK = _RATE // 10, 4
_OFFSET_DB, _ABSOLUTE_GATE_LUFS, _RELATIVE_GATE = -0.691, -70, 0.1
# Longer than the period of a deep voice, so that the limiter turns whole periods down and does not distort them.
_LIMITER_SECONDS = 0.01


def loudness(audio: Audio, sample_rate: int) -> float | None:
    """The integrated loudness in LUFS, or None for silence. Audio that is shorter than a block is one block."""
    if not (len(audio) and np.isfinite(audio).all()):
        return None
    energies, length = _step_energies(audio, sample_rate), len(audio) * _RATE / sample_rate
    whole = energies[: int(length // _STEP)]
    if len(whole) < _STEPS_IN_A_BLOCK:
        powers = energies.sum(keepdims=True) / length
    else:
        powers = np.convolve(whole, np.ones(_STEPS_IN_A_BLOCK), "valid") / (_STEP * _STEPS_IN_A_BLOCK)
    audible = powers[powers > 10 ** ((_ABSOLUTE_GATE_LUFS - _OFFSET_DB) / 10)]
    if not audible.size:
        return None
    return _OFFSET_DB + 10 * math.log10(audible[audible > _RELATIVE_GATE * audible.mean()].mean())


def _step_energies(audio: Audio, sample_rate: int) -> NDArray[np.float64]:
    """The K-weighted energy of each 100 ms. Filtering two seconds at a time takes little memory."""
    size, before, done = 1 << 17, np.zeros(_STEP, np.float32), 0
    delay = np.exp(-2j * np.pi * np.fft.rfftfreq(size))
    response = math.prod(np.polyval(top[::-1], delay) / np.polyval(bottom[::-1], delay) for top, bottom in _BIQUADS)
    energies = np.zeros(len(audio) * 10 // sample_rate + 2)
    parts = (audio[start : start + 2 * sample_rate] for start in range(0, len(audio), 2 * sample_rate))
    for part in resampled(parts, sample_rate, _RATE):
        # The filters forget within one step, so the step before this part is all of their past that counts.
        signal = np.concatenate([before, part])
        weighted = np.fft.irfft(np.fft.rfft(signal, size) * response)[_STEP : len(signal)]
        sums = np.bincount((done % _STEP + np.arange(len(part))) // _STEP, np.square(weighted))
        energies[done // _STEP :][: len(sums)] += sums
        before, done = signal[-_STEP:], done + len(part)
    return energies


def amplified(audio: Audio, decibels: float, sample_rate: int) -> Audio:
    """Apply a gain. Around a peak that would pass the ceiling, the gain dips smoothly for about 30 ms."""
    audio = audio * np.float32(10 ** (decibels / 20))
    if np.abs(audio).max(initial=0) <= CEILING:
        return audio
    block = max(1, round(_LIMITER_SECONDS * sample_rate))
    peaks = np.maximum.reduceat(np.abs(audio), np.arange(0, len(audio), block))
    allowed = np.pad(CEILING / np.maximum(peaks, CEILING), 1, "edge")
    # Each edge takes the lower gain of its two blocks, so the line between two edges is low enough for that block.
    gains = np.interp(np.arange(len(audio)) / block, np.arange(len(peaks) + 1), np.minimum(allowed[:-1], allowed[1:]))
    return np.asarray(audio * gains, np.float32)


def at_loudness(audio: Audio, lufs: float, sample_rate: int) -> Audio:
    """A whole clip, brought to this loudness. Each round makes up what the limiter took in the one before."""
    decibels, result = 0.0, audio
    for _ in range(4):
        if (measured := loudness(result, sample_rate)) is None or abs(lufs - measured) < 0.05:
            break
        decibels += lufs - measured
        result = amplified(audio, decibels, sample_rate)
    return result
