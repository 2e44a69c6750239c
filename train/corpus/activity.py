"""Voice activity detection with Silero's model, and trimming a clip to its speech."""

from functools import cache
from importlib import metadata
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from voxkiln.runtime.audio.samples import Audio, resample
from voxkiln.runtime.targets import Graph
from voxkiln.runtime.targets.cpu import Cpu

RATE, WINDOW, CONTEXT = 16_000, 512, 64
FRAME_SECONDS = WINDOW / RATE
# Quiet kept around the speech, so that soft first and last sounds survive trimming.
MARGIN_SECONDS = 0.1
# A sound that the detector misses still counts as a word if it is this long, and this near the peak level.
WORD_SECONDS, WORD_DB = 0.15, 20
# A silence this short may be the closure of a stop consonant, so it does not end the speech.
CLOSURE_SECONDS = 0.2
ABOVE_NOISE_DB = 6


@cache
def _model() -> Graph:
    # The package itself would import torch.
    file = metadata.distribution("silero-vad").locate_file("silero_vad/data/silero_vad_16k_sequence.onnx")
    return Cpu().open_for_one_core(Path(str(file)))


class Detector:
    """The voice activity detector for one stream of audio at 16 kHz."""

    def __init__(self) -> None:
        self._held = np.zeros(CONTEXT, np.float32)
        self._state = dict.fromkeys("hc", np.zeros((1, 1, 128), np.float32))

    def __call__(self, samples: Audio) -> Audio:
        """The chance of speech in each window that these samples complete."""
        self._held = np.concatenate([self._held, samples])
        if len(self._held) < CONTEXT + WINDOW:
            return np.zeros(0, np.float32)
        windows = np.lib.stride_tricks.sliding_window_view(self._held, CONTEXT + WINDOW)[::WINDOW]
        found = _model().run({"input": np.ascontiguousarray(windows), **self._state})
        self._held, self._state = self._held[len(windows) * WINDOW :], {"h": found["hn"], "c": found["cn"]}
        return found["speech_probs"]


def runs(flags: NDArray[np.bool_], gap: int = 0) -> list[tuple[int, int]]:
    """The spans that are true, joined across gaps of up to `gap`."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)
    if not len(edges):
        return []
    apart = np.flatnonzero(edges[1:, 0] - edges[:-1, 1] > gap)
    return list(zip(edges[np.r_[0, apart + 1], 0].tolist(), edges[np.r_[apart, -1], 1].tolist(), strict=True))


def _heard(audio: Audio, sample_rate: int) -> tuple[Audio, float, Audio]:
    """Each window's level in dB, the peak level, and each window's chance of speech."""
    narrow = resample(audio, sample_rate, RATE)
    windows = np.pad(narrow, (0, -len(narrow) % WINDOW)).reshape(-1, WINDOW)
    level = 10 * np.log10(windows.var(axis=1) + 1e-12)
    # The peak level has to last three windows, so that a click does not set it.
    peak = np.lib.stride_tricks.sliding_window_view(np.pad(level, 1, "edge"), 3).min(axis=1).max()
    return level, peak, Detector()((windows.ravel() * 10 ** (-(peak + 15) / 20)).clip(-1, 1).astype(np.float32))


def speech_share(audio: Audio, sample_rate: int) -> float:
    """The share of a clip's loud sound that the detector takes for speech."""
    level, peak, chances = _heard(audio, sample_rate)
    return float((chances[level > peak - WORD_DB] > 0.5).mean())


def trimmed(audio: Audio, sample_rate: int, below_db: float) -> Audio:
    """From the first sound of speech to the last. Sound that is `below_db` under the loudest part is quiet."""
    level, peak, chances = _heard(audio, sample_rate)
    voiced = chances > 0.5
    noise = min(float(np.percentile(level, 5)), peak - WORD_DB - ABOVE_NOISE_DB)
    audible = level > max(peak - below_db, noise + ABOVE_NOISE_DB)

    def is_speech(start: int, end: int) -> bool:
        loud = (level[start:end] > peak - WORD_DB).sum() * FRAME_SECONDS
        return bool((voiced & audible)[start:end].sum() > 2 or loud >= WORD_SECONDS)

    if not (spoken := [span for span in runs(audible, round(CLOSURE_SECONDS / FRAME_SECONDS)) if is_speech(*span)]):
        return audio
    start, end = spoken[0][0] * FRAME_SECONDS - MARGIN_SECONDS, spoken[-1][1] * FRAME_SECONDS + MARGIN_SECONDS
    return audio[max(0, round(start * sample_rate)) : round(end * sample_rate)]
