"""Split text into pieces that fit the model: at sentences, then clauses, then balanced groups of words."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate

from voxkiln.runtime.engines.supertonic.text import EXPRESSION_TAG
from voxkiln.runtime.text.splitting import (
    CLAUSE_END,
    PARAGRAPH_END,
    PROSE_SENTENCE_END,
    SENTENCE_END,
    split_after,
    split_to_fit,
)

# How full a text would make the roomiest bucket. More than 1 does not fit.
Load = Callable[[str], float]

# Japanese has no spaces. A particle ends a word if kanji or katakana follows; hiragana may be the same word.
_PARTICLES = "はがをにでともへやて"
_WORD_END = re.compile(rf"\s+|[{_PARTICLES}](?=[\u3400-\u9fff\u30a0-\u30ff])")
_KOREAN_CONNECTIVES = ("는데", "은데", "인데", "지만", "니까", "으니", "면서", "어서", "아서", "해서", "고", "면", "며")
_GOOD_ENDINGS = (*_KOREAN_CONNECTIVES, *_PARTICLES, *".,!?~)\"'")
_TAG_EDGE = re.compile(rf"{EXPRESSION_TAG.pattern}|.(?={EXPRESSION_TAG.pattern})")
# On this scale, one more piece costs 1.
_COST_OF_A_POOR_ENDING = 0.35


def split_text(text: str, load: Load) -> Iterator[str]:
    """Pieces that join back into `text`. Each one fits, unless it is a single character."""
    for paragraph in split_after(text, PARAGRAPH_END):
        yield from _packed(_fitting_parts(paragraph, load, (PROSE_SENTENCE_END, CLAUSE_END)), load)


def ends_sentence(piece: str) -> bool:
    return any(match.end() > len(piece) for match in SENTENCE_END.finditer(f"{piece} "))


def _fitting_parts(text: str, load: Load, breaks: Sequence[re.Pattern[str]]) -> Iterator[str]:
    if load(text) <= 1:
        yield text
    elif breaks:
        for part in split_after(text, breaks[0]):
            yield from _fitting_parts(part, load, breaks[1:])
    else:
        yield from _word_groups(text, load)


def _packed(parts: Iterable[str], load: Load) -> Iterator[str]:
    """Join parts while they fit: a bucket takes the same time however full it is, and context helps the model."""
    piece = ""
    for part in parts:
        if piece and load(piece + part) > 1:
            yield piece
            piece = ""
        piece += part
    yield piece


def _word_groups(text: str, load: Load) -> Iterator[str]:
    """Plan on character counts, which is quick, and tighten the plan until the predicted durations agree."""
    words = split_after(text, _WORD_END)
    sizes = [len(unicodedata.normalize("NFKD", word.strip())) + 1 for word in words]
    capacity = sum(sizes) / load(text)
    while True:
        groups = _balanced(words, sizes, capacity)
        worst = max((load("".join(group)) for group in groups if len(group) > 1), default=0)
        if worst <= 1:
            break
        capacity *= min(0.95, max(0.5, 1 / worst))
    for group in groups:
        yield from split_to_fit("".join(group), lambda piece: load(piece) <= 1, [_TAG_EDGE])


def _balanced(words: Sequence[str], sizes: Sequence[int], capacity: float) -> list[Sequence[str]]:
    """The grouping with few pieces, even lengths and natural endings. Only a lone word may exceed `capacity`."""
    offsets = [0, *accumulate(sizes)]
    costs, starts = [0.0], [0]
    for end in range(1, len(words) + 1):
        best = (math.inf, end - 1)
        for start in reversed(range(end)):
            share = (offsets[end] - offsets[start]) / capacity
            if share > 1 and start < end - 1:
                break
            best = min(best, (costs[start] + 1 + 2 * share**2, start))
        poor = not words[end - 1].rstrip().endswith(_GOOD_ENDINGS)
        costs.append(best[0] + poor * _COST_OF_A_POOR_ENDING)
        starts.append(best[1])
    groups, end = [], len(words)
    while end:
        groups.append(words[starts[end] : end])
        end = starts[end]
    return groups[::-1]
