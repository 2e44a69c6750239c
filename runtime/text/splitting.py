"""Split text that is too long for a model at its most natural breaks, losing nothing."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

_CLOSERS = "\"'”’»)\\]」』）"
# Each pattern matches what a piece ends with. The look-behinds keep a long run of marks linear.
_STOPS = ".!?…।॥։۔؟።။។"
PARAGRAPH_END = re.compile(r"\n[^\S\n]*\n\s*")
SENTENCE_END = re.compile(rf"(?<![{_STOPS}])[{_STOPS}]+[{_CLOSERS}]*\s+|[。！？]+[{_CLOSERS}]*\s*|\n\s*\n\s*")
# The dot of a title or an initial does not end a sentence of words. Phonemes have neither.
_TITLES = ("Mr", "Mrs", "Ms", "Dr", "Dra", "Prof", "St", "Sr", "Sra", "Sig", "Mme")


def _sentence_end_but_after(*words: str) -> re.Pattern[str]:
    after_one = "|".join(rf"(?<=\b{word})" for word in words)
    return re.compile(rf"(?!(?:{after_one})\.[^\S\n]*+\n?+[^\S\n]*+\S)(?:{SENTENCE_END.pattern})")


PROSE_SENTENCE_END = _sentence_end_but_after("[A-HJ-Z]", *_TITLES)
# The normaliser takes the dots off initials, so a dot that it has left after a capital ends the sentence.
NORMALISED_SENTENCE_END = _sentence_end_but_after(*_TITLES)
CLAUSE_END = re.compile(rf"(?<![,;:])[,;:]+[{_CLOSERS}]*\s+|[，、；：—]+[{_CLOSERS}]*\s*")
WORD_END = re.compile(r"\s+")
# A dash or an ellipsis between two words of a sentence. An en dash without spaces joins its words, as a hyphen does.
DASH = re.compile(r"(?<=[^\s,;:.!?(—–-])(?: ?(?:[—―]{1,3}|-{2,3}) ?| [–-] )(?=[^\s,;:.!?)”—–-])")
ELLIPSIS = re.compile(r"(?<=[^\s,;:.!?(…]) ?(?:…|\.{3,4}|\. \. \.(?: \.)?) ?(?=[^\s,;:.!?)”…])")
BREAKS = (SENTENCE_END, CLAUSE_END, WORD_END)


def full_stop(text: str) -> str:
    """The full stop that the text lacks if it ends in a word, or else nothing."""
    last = text.rstrip("\"'”’»)」』）#+%")[-1:]
    stop = "。" if "\u3041" <= last <= "\u9fff" else "."
    return stop if text.endswith("]]") or (last and unicodedata.category(last)[0] in "LMN") else ""


def with_pauses(text: str, dash: str, ellipsis: str) -> str:
    """Replace each dash and ellipsis inside a sentence by a mark at which the model pauses."""
    return ELLIPSIS.sub(ellipsis, DASH.sub(dash, text))


def split_after(text: str, pattern: re.Pattern[str]) -> list[str]:
    """Pieces that end where `pattern` does, and that join back into `text`."""
    cuts = [0, *(match.end() for match in pattern.finditer(text)), len(text)]
    return [text[start:end] for start, end in pairwise(cuts) if start < end]


def split_to_fit(text: str, fits: Callable[[str], bool], breaks: Sequence[re.Pattern[str]] = BREAKS) -> Iterator[str]:
    """Halve `text` at the strongest break, nearest the middle, until every piece fits.

    The pieces join back into `text`. With no break left it cuts between characters, and a single
    character is given back even if it does not fit.
    """
    if len(text) <= 1 or fits(text):
        yield text
        return
    middle = len(text) // 2
    candidates = (
        [match.end() for match in pattern.finditer(text) if match.start() > 0 and match.end() < len(text)]
        for pattern in breaks
    )
    cut = min(next(filter(None, candidates), [middle]), key=lambda end: abs(end - middle))
    yield from split_to_fit(text[:cut], fits, breaks)
    yield from split_to_fit(text[cut:], fits, breaks)
