"""The model leaves about half a second of quiet at each end of a piece, too much for a pause."""

import numpy as np

from voxkiln.runtime.audio.samples import Audio

WINDOW_SECONDS = 0.01
QUIET_BELOW_LOUDEST_DB = 45
KEPT_BEFORE_SECONDS, KEPT_AFTER_SECONDS = 0.06, 0.10


def trim_quiet(audio: Audio, sample_rate: int) -> Audio:
    window = round(WINDOW_SECONDS * sample_rate)
    power = np.square(np.pad(audio, (0, -len(audio) % window)).reshape(-1, window)).mean(axis=1)
    loud = np.flatnonzero(power > power.max() * 10 ** (-QUIET_BELOW_LOUDEST_DB / 10))
    if not len(loud):
        return audio
    start = max(0, loud[0] * window - round(KEPT_BEFORE_SECONDS * sample_rate))
    end = (loud[-1] + 1) * window + round(KEPT_AFTER_SECONDS * sample_rate)
    kept = audio[start:end].copy()
    fade = np.linspace(0, 1, min(window, len(kept) // 2), dtype=np.float32)
    kept[: len(fade)] *= fade
    kept[len(kept) - len(fade) :] *= fade[::-1]
    return kept
