"""Faster speech at the same pitch, by overlapping frames where they are most alike (WSOLA)."""

from collections.abc import Iterable, Iterator

import numpy as np

from voxkiln.runtime.audio.samples import Audio

# A frame holds two periods of a deep voice, and may move by half of one either way.
HOP_SECONDS, LEEWAY_SECONDS = 0.012, 0.007


def sped_up(pieces: Iterable[Audio], factor: float, sample_rate: int) -> Iterator[Audio]:
    """Speed up consecutive pieces of one signal, yielding output as each piece arrives."""
    hop, leeway = round(HOP_SECONDS * sample_rate), round(LEEWAY_SECONDS * sample_rate)
    rising = np.sin(np.linspace(0, np.pi / 2, hop, endpoint=False, dtype=np.float32)) ** 2
    held = np.zeros(leeway, np.float32)
    # The next frame's nominal position, the natural continuation of the last frame, and the samples dropped so far.
    due, continuation, dropped = float(leeway), np.zeros(hop, np.float32), 0

    def frames() -> Iterator[Audio]:
        nonlocal due, continuation
        while (middle := int(due) - dropped) + leeway + 2 * hop <= len(held):
            region = held[middle - leeway : middle + leeway + hop]
            energy = np.cumsum(np.square(region, dtype=np.float64))
            likeness = np.correlate(region, continuation) / np.sqrt(energy[hop - 1 :] - np.r_[0, energy[:-hop]] + 1e-6)
            start = middle - leeway + int(likeness.argmax()) if continuation.any() else middle
            yield continuation * (1 - rising) + held[start : start + hop] * rising
            due, continuation = due + factor * hop, held[start + hop : start + 2 * hop]

    for piece in pieces:
        held = np.concatenate([held, piece])
        if made := list(frames()):
            yield np.concatenate(made)
        used = min(len(held), max(0, int(due) - dropped - leeway))
        held, dropped = held[used:], dropped + used
    if len(held) > leeway:
        held = np.concatenate([held, np.zeros(leeway + 2 * hop, np.float32)])
        yield np.concatenate([*frames(), continuation * (1 - rising)])
