"""Shorten silences and soften edges, as the makers do to a reference and to generated speech."""

import numpy as np
from numpy.typing import NDArray

from voxkiln.runtime.audio.samples import Audio
from voxkiln.runtime.engines.omnivoice.layout import SAMPLE_RATE

MILLISECOND = SAMPLE_RATE // 1000
STEP_MS = 10
# -50 dBFS, rounded up to a whole 16-bit step.
QUIET_RMS = 104 / 32768
FADE_SAMPLES = 100 * MILLISECOND


def shorten_pauses(audio: Audio, *, pause_ms: int, lead_ms: int, trail_ms: int) -> Audio:
    """Keep `pause_ms` of silence on each side of a sound, and less at the two ends. Pure silence becomes empty."""
    length = round(len(audio) / MILLISECOND)
    rows = np.pad(audio, (0, MILLISECOND))[: length * MILLISECOND].reshape(length, MILLISECOND)
    energy = np.square(rows, dtype=np.float64).mean(axis=1)
    kept = np.ones(length, bool)
    for start, end in _silences(energy, pause_ms):
        kept[start + pause_ms if start else 0 : end - pause_ms if end < length else length] = False
    kept_rows = np.flatnonzero(kept)
    kept_rows = kept_rows[max(0, _leading_silence(energy[kept_rows]) - lead_ms) :][::-1]
    kept_rows = kept_rows[max(0, _leading_silence(energy[kept_rows]) - trail_ms) :][::-1]
    return rows[kept_rows].reshape(-1)


def fade(audio: Audio) -> Audio:
    from_edge = np.minimum(np.arange(len(audio)), np.arange(len(audio))[::-1])
    span = max(1, min(FADE_SAMPLES, len(audio) // 2) - 1)
    return np.asarray(audio * np.minimum(from_edge / span, 1), np.float32)


def _silences(energy: NDArray[np.float64], shortest: int) -> list[tuple[int, int]]:
    """The spans, in milliseconds, that are covered by quiet windows of `shortest` milliseconds."""
    last = len(energy) - shortest
    if last < 0:
        return []
    totals = np.concatenate([[0], np.cumsum(energy)])
    starts = np.union1d(np.arange(0, last, STEP_MS), [last])
    quiet = starts[totals[starts + shortest] - totals[starts] < shortest * QUIET_RMS**2]
    runs = np.split(quiet, np.flatnonzero(np.diff(quiet) > shortest) + 1)
    return [(int(run[0]), int(run[-1]) + shortest) for run in runs if len(run)]


def _leading_silence(energy: NDArray[np.float64]) -> int:
    starts = range(0, len(energy), STEP_MS)
    return next((start for start in starts if energy[start : start + STEP_MS].mean() >= QUIET_RMS**2), len(energy))
