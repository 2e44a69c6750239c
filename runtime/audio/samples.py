"""Mono float samples in memory."""

from collections.abc import Iterable, Iterator

import numpy as np
import soxr
from numpy.typing import NDArray

Audio = NDArray[np.float32]

# Peak level below which a clip holds nothing to hear: -60 dBFS.
SILENCE = 1e-3


def resample(audio: Audio, source_rate: int, rate: int) -> Audio:
    return audio if source_rate == rate else np.asarray(soxr.resample(audio, source_rate, rate), np.float32)


def resampled(pieces: Iterable[Audio], source_rate: int, rate: int) -> Iterator[Audio]:
    if source_rate == rate:
        yield from pieces
        return
    resampler = soxr.ResampleStream(source_rate, rate, 1)
    yield from map(resampler.resample_chunk, pieces)
    yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)


def silence(seconds: float, sample_rate: int) -> Audio:
    return np.zeros(round(seconds * sample_rate), np.float32)


def fault_in(audio: Audio) -> str | None:
    """The reason why the audio cannot be speech (it is silent or not finite), or None."""
    if not np.isfinite(audio).all():
        return "the audio has samples that are not finite"
    # A constant offset is as silent as zeros are.
    if not audio.size or np.ptp(audio) < 2 * SILENCE:
        return "the audio is silent"
    return None
