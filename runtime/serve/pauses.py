"""Speech that waits for a slow client keeps only the length of its pauses. Their samples are made as they are sent."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from voxkiln.runtime.audio.samples import Audio
from voxkiln.runtime.words import Timing

# About a third of a second. A shorter pause is kept as samples.
_BLOCK = 1 << 13
_SENT_AT_ONCE = 1 << 16


@dataclass(frozen=True)
class Piece:
    # Each part is an array of samples, or the number of samples in a pause.
    parts: tuple[Audio | int, ...]
    timing: Timing | None = None

    @classmethod
    def of(cls, audio: Audio, timing: Timing | None = None) -> "Piece":
        blocks = (audio[start : start + _BLOCK] for start in range(0, len(audio), _BLOCK))
        runs = groupby(blocks, lambda block: bool(block.any()))
        # Joining makes a copy. A slice would keep the whole array alive.
        parts = (np.concatenate(list(run)) if has_sound else sum(map(len, run)) for has_sound, run in runs)
        return cls(tuple(parts), timing)

    def samples(self) -> Iterator[Audio]:
        for part in self.parts:
            if isinstance(part, int):
                for start in range(0, part, _SENT_AT_ONCE):
                    yield np.zeros(min(_SENT_AT_ONCE, part - start), np.float32)
            else:
                yield part
