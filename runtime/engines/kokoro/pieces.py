"""Cut a text of any length into pieces that the model can take, one at a time and losing nothing."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache

from voxkiln.runtime.console import warn
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.text.splitting import SENTENCE_END, split_after, split_to_fit

# A title or an initial, whose dot does not end the sentence.
_ABBREVIATION = re.compile(r"\b(?:[A-HJ-Z]|Mrs?|Ms|Dra?|Prof|St|Sra?|Sig|Mme)\. \Z")
# Text this much longer than the limit is split without being read first, which keeps the work linear.
CHARACTERS_PER_SYMBOL = 4


@dataclass(frozen=True)
class Piece:
    text: str
    ids: list[int]


def symbol_ids(symbols: str, vocabulary: Mapping[str, int]) -> list[int]:
    return [vocabulary[symbol] for symbol in symbols if symbol in vocabulary]


def pieces(text: str, front_end: Callable[[str], str], vocabulary: Mapping[str, int], limit: int) -> Iterator[Piece]:
    """Sentences, with those of more than `limit` symbols split at clause ends, or failing that between words."""
    read = lru_cache(maxsize=1)(front_end)
    reported: set[str] = set()
    anything_spoken = False

    def fits(part: str) -> bool:
        return len(part) <= CHARACTERS_PER_SYMBOL * limit and len(symbol_ids(read(part), vocabulary)) <= limit

    for sentence in _sentences(text):
        for part in split_to_fit(sentence, fits):
            symbols = read(part)
            if absent := set(filter(_would_be_missed, symbols)) - vocabulary.keys() - reported:
                warn(f"Kokoro cannot speak {', '.join(f'{c} (U+{ord(c):04X})' for c in sorted(absent))}; left out")
                reported |= absent
            if any(symbol.isalpha() and symbol in vocabulary for symbol in symbols):
                anything_spoken = True
                yield Piece(" ".join(part.split()), symbol_ids(symbols, vocabulary))
    if not anything_spoken:
        raise InputError(f"There is nothing to speak in {text[:60]!r}. Give words in the voice's language.")


def _sentences(text: str) -> Iterator[str]:
    parts: list[str] = []
    for part in split_after(text, SENTENCE_END):
        if parts and not part[0].islower() and not _ABBREVIATION.search(parts[-1]):
            yield "".join(parts)
            parts = []
        parts.append(part)
    yield "".join(parts)


def _would_be_missed(symbol: str) -> bool:
    """Brackets, dashes and the Spanish ¿ have no sound to lose. Signs such as % and & do."""
    return symbol in "#%&@" or unicodedata.category(symbol)[0] not in "PZ"
