"""Frame-rate buzz, which a mel loss and a recogniser can both miss."""

import numpy as np

from voxkiln.runtime.audio.samples import Audio

BUZZ_FRAMES = 16
LARGEST_BUZZ = 0.1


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
