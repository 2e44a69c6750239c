"""Samples with their rate, and with the times of their words if those are known."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from voxkiln.runtime.audio.samples import Audio
from voxkiln.runtime.audio.writing import AudioFile
from voxkiln.runtime.words import Mark, Timing, Word


@dataclass(frozen=True)
class Speech:
    """Mono float32 samples."""

    samples: Audio
    sample_rate: int
    # A function, so that a caller who wants only the audio does not wait for the times.
    find_timing: Callable[[], Timing] | None = field(default=None, repr=False, compare=False)

    @classmethod
    def joined(cls, pieces: Sequence["Speech"]) -> "Speech":
        finders = [piece.find_timing for piece in pieces if piece.find_timing]
        timing = (lambda: Timing.joined(find() for find in finders)) if finders else None
        return cls(np.concatenate([piece.samples for piece in pieces]), pieces[0].sample_rate, timing)

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.sample_rate

    @cached_property
    def timing(self) -> Timing | None:
        return self.find_timing() if self.find_timing else None

    @property
    def words(self) -> tuple[Word, ...] | None:
        """The words that start in these samples, or None if the model has no durations."""
        return self.timing.words if self.timing else None

    @property
    def marks(self) -> tuple[Mark, ...] | None:
        return self.timing.marks if self.timing else None

    def save(self, path: str | Path) -> None:
        """Write a file in the format that its suffix names, tagged as synthetic speech."""
        AudioFile.named(Path(path)).write([self.samples], self.sample_rate)

    def __reduce__(self) -> tuple[Any, ...]:
        """The function holds the front end, which cannot go to another process. So its result goes instead."""
        known = partial(Timing, self.timing.words, self.timing.marks) if self.timing else None
        return Speech, (self.samples, self.sample_rate, known)
