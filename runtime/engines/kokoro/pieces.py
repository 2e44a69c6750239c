"""Cut a text of any length into pieces that the model can take, one at a time and losing nothing."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache

from voxkiln.runtime.errors import nothing_to_speak
from voxkiln.runtime.text.inventory import Inventory, ReadingSettings
from voxkiln.runtime.text.splitting import PROSE_SENTENCE_END, split_after, split_to_fit

# Text this much longer than the limit is split without being read first, which keeps the work linear.
CHARACTERS_PER_SYMBOL = 4


@dataclass(frozen=True)
class Chunk:
    text: str
    ids: list[int]


def symbol_ids(symbols: str, vocabulary: Mapping[str, int]) -> list[int]:
    return [vocabulary[symbol] for symbol in symbols if symbol in vocabulary]


def pieces(
    text: str, front_end: Callable[[str], str], vocabulary: Mapping[str, int], limit: int, settings: ReadingSettings
) -> Iterator[Chunk]:
    """Sentences, with those of more than `limit` symbols split at clause ends, or failing that between words."""
    inventory, anything_spoken = Inventory(vocabulary, ipa=True), False

    @lru_cache(maxsize=1)
    def read(part: str) -> str:
        return inventory.fitted(front_end(part), part, front_end, settings)

    def fits(part: str) -> bool:
        return len(part) <= CHARACTERS_PER_SYMBOL * limit and len(read(part)) <= limit

    for sentence in _sentences(text):
        for part in split_to_fit(sentence, fits):
            if any(map(str.isalpha, symbols := read(part))):
                anything_spoken = True
                yield Chunk(" ".join(part.split()), symbol_ids(symbols, vocabulary))
    if not anything_spoken:
        raise nothing_to_speak(text, "the voice's language")


def _sentences(text: str) -> Iterator[str]:
    parts: list[str] = []
    for part in split_after(text, PROSE_SENTENCE_END):
        if parts and not part[0].islower():
            yield "".join(parts)
            parts = []
        parts.append(part)
    yield "".join(parts)
