"""When each word is said. The times come from the durations that the model itself gave its symbols."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Phoneme:
    # One of the model's own symbols, with its marks of stress, length and tone.
    symbol: str
    start: float
    end: float


@dataclass(frozen=True)
class Word:
    """A word as it was typed. Its times are in seconds from the start of the whole speech."""

    text: str
    start: float
    end: float
    # Its offsets in the text as typed.
    span: tuple[int, int]
    phonemes: tuple[Phoneme, ...]
    # The word as a subtitle shows it: with the punctuation around it, and with the space after it.
    caption: str = field(default="", repr=False)
    # Whether it is the first word of a paragraph, a heading, an item of a list or a row of a table.
    starts_paragraph: bool = field(default=False, repr=False)

    def as_json(self) -> dict[str, Any]:
        phonemes = [vars(phoneme) for phoneme in self.phonemes]
        return {"text": self.text, "start": self.start, "end": self.end, "span": [*self.span], "phonemes": phonemes}


@dataclass(frozen=True)
class Mark:
    """SSML's `mark`, at the start of the word that follows it."""

    name: str
    time: float


@dataclass(frozen=True)
class Timing:
    words: tuple[Word, ...] = ()
    marks: tuple[Mark, ...] = ()

    @classmethod
    def joined(cls, parts: Iterable["Timing"]) -> Self:
        listed = list(parts)
        words = tuple(word for part in listed for word in part.words)
        return cls(words, tuple(mark for part in listed for mark in part.marks))

    def as_json(self) -> dict[str, Any]:
        return {"words": [word.as_json() for word in self.words], "marks": [vars(mark) for mark in self.marks]}


@dataclass(frozen=True)
class TimedSymbols:
    """The symbols of one run of a model. An engine yields this just before that run's audio."""

    symbols: str
    # Where each symbol starts, and then where the last one ends, in samples of the audio that follows.
    edges: NDArray[np.float64]
