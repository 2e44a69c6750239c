"""Cut a text of any length into pieces that the model can take, one at a time and losing nothing."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache

from voxkiln.runtime.engines import Line
from voxkiln.runtime.text import inline
from voxkiln.runtime.text.inventory import Inventory, ReadingSettings
from voxkiln.runtime.text.splitting import NORMALISED_SENTENCE_END, PROSE_SENTENCE_END, split_after, split_to_fit

# Text this much longer than the limit is split without being read first, which keeps the work linear.
CHARACTERS_PER_SYMBOL = 4


def symbol_ids(symbols: str, vocabulary: Mapping[str, int]) -> list[int]:
    return [vocabulary[symbol] for symbol in symbols if symbol in vocabulary]


def pieces(
    text: str, front_end: Callable[[str], str], inventory: Inventory, limit: int, settings: ReadingSettings
) -> Iterator[Line]:
    """Yield sentences. A sentence of over `limit` symbols is split at clause ends, or failing that between words."""

    @lru_cache(maxsize=1)
    def read(part: str) -> str:
        return inventory.fitted(front_end(part), part, front_end, settings)

    def fits(part: str) -> bool:
        return len(part) <= CHARACTERS_PER_SYMBOL * limit and len(read(part)) <= limit

    # Give each word of inline phonemes its own [[ ]], so that no split falls between a pair of brackets.
    text = inline.PHONEMES.sub(lambda block: re.sub(r"[^\s.,;:!?][^\s.,;!?]*", r"[[\g<0>]]", block[1].strip()), text)
    for sentence in _sentences(text, NORMALISED_SENTENCE_END if settings.normalise else PROSE_SENTENCE_END):
        for part in split_to_fit(sentence, fits):
            if any(map(str.isalpha, symbols := read(part))):
                yield Line(" ".join(part.split()), symbols)


def _sentences(text: str, end: re.Pattern[str]) -> Iterator[str]:
    parts: list[str] = []
    for part in split_after(text, end):
        if parts and not part[0].islower():
            yield "".join(parts)
            parts = []
        parts.append(part)
    yield "".join(parts)
