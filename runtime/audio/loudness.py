"""Loudness by ITU-R BS.1770, and a limiter that keeps a gain from clipping."""

import math

import numpy as np

from voxkiln.runtime.audio.samples import Audio, resample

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
    signal = resample(audio, sample_rate, _RATE)
    # The padding takes the filters' ringing, which would otherwise wrap around to the start.
    size = 1 << (len(signal) + _STEP).bit_length()
    spectrum, delay = np.fft.rfft(signal, size), np.exp(-2j * np.pi * np.fft.rfftfreq(size))
    for numerator, denominator in _BIQUADS:
        spectrum *= np.polyval(numerator[::-1], delay) / np.polyval(denominator[::-1], delay)
    energy = np.append(0, np.cumsum(np.square(np.fft.irfft(spectrum, size)[: len(signal)], dtype=np.float64)))
    block = max(1, min(_STEP * _STEPS_IN_A_BLOCK, len(signal)))
    powers = (energy[block::_STEP] - energy[:-block:_STEP]) / block
    audible = powers[powers > 10 ** ((_ABSOLUTE_GATE_LUFS - _OFFSET_DB) / 10)]
    if not audible.size:
        return None
    return _OFFSET_DB + 10 * math.log10(audible[audible > _RELATIVE_GATE * audible.mean()].mean())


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
        if (measured := loudness(result, sample_rate)) is not None:
            decibels += lufs - measured
            result = amplified(audio, decibels, sample_rate)
    return result
