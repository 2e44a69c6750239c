"""The words of a passage, each with what was typed for it and what the front end is given for it."""

import html
import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

from voxkiln.runtime.text.traced import Span, Traced
from voxkiln.runtime.words.matching import is_sound

# These marks part two words even with no space beside them.
_WORD = re.compile(r"[^\s—―…，。、；：！？「」『』（）《》]+")
_LONE_SIGN = re.compile(r"(?<![^\s(\"“])[*#/\\&%@§]+(?![^\s.,;:!?)\"”])")
_UNSPACED = re.compile("[\u3040-\u30ff\u3400-\u9fff]")
_IDEOGRAPH_OR_RUN = re.compile("[\u3400-\u9fff][\u3040-\u309f]*|[^\u3400-\u9fff]+")
# The word is what an SSML element or a link with phonemes holds, and never the space around it.
_WRAPPED = re.compile(r"<[^<>]*>\s*+(.*\S)\s*</[^<>]*>|\[([^\[\]]+)\]\(/.*/\)|\s*+(.*\S)\s*", re.DOTALL)
# Cuts a text that has no spaces into its words.
Segmenter = Callable[[str], list[str]]


@dataclass(frozen=True)
class Excerpt:
    """A stretch of the text as typed, which is sliced by offsets in the whole text."""

    offset: int
    text: str

    def __getitem__(self, part: slice) -> str:
        return self.text[part.start - self.offset : part.stop - self.offset]


@dataclass(frozen=True)
class Token:
    text: str
    span: tuple[int, int]
    # The normalised words that are said for it.
    said: str
    caption: str


def by_ideographs(text: str) -> list[str]:
    """Without a dictionary, each ideograph is a word, together with the hiragana that follow it."""
    return _IDEOGRAPH_OR_RUN.findall(text)


def tokens_of(passage: Traced, typed: Excerpt, segment: Segmenter, read_alone: Callable[[str], str]) -> list[Token]:
    words = [word for span in passage.spans() for word in _words_in(passage, span, segment)]
    signs = (sign for sign in _lone_signs(passage) if any(map(is_sound, read_alone(sign.words))))
    spans = _merged(passage, sorted([*words, *signs], key=lambda span: span.position))
    ends = [0, *(span.position + len(span.words) for span in spans)]
    starts = [*(span.position for span in spans), len(passage)]
    gaps = [_typed_marks(passage[end:start]) for end, start in zip(ends, starts, strict=True)]
    for place, (earlier, later) in enumerate(pairwise(spans), start=1):
        # The normaliser parts the plus signs of C++ with spaces, which a caption should not show.
        gaps[place] = gaps[place] if earlier.end < later.start else ""
    if spans and not _UNSPACED.search(spans[-1].words):
        gaps[-1] = f"{gaps[-1].rstrip()} "
    tokens, opening = [], gaps[0].lstrip()
    for span, gap in zip(spans, gaps[1:], strict=True):
        start, end = span.start, span.end
        if wrapped := _WRAPPED.fullmatch(typed[start:end]):
            start, end = (span.start + offset for offset in wrapped.span(wrapped.lastindex or 0))
        # A plain word may have Markdown inside it, which the normalised word lacks.
        shown = span.words if span.kind == "word" else html.unescape(" ".join(typed[start:end].split()))
        closing, space, following = gap.rpartition(" ") if " " in gap else (gap, "", "")
        tokens.append(Token(typed[start:end], (start, end), span.words, f"{opening}{shown}{closing}{space}"))
        opening = following
    return tokens


def _words_in(passage: Traced, span: Span, segment: Segmenter) -> Iterator[Span]:
    if span.kind != "word":
        yield span
        return
    for run in _WORD.finditer(span.words):
        done = run.start()
        for word in segment(run[0]) if _UNSPACED.search(run[0]) else [run[0]]:
            start = span.words.index(word, done)
            done = start + len(word)
            places = range(span.position + start, span.position + done)
            if said := [place for place in places if not _is_punctuation(passage.text[place])]:
                origin = passage.origin(said[0], said[-1] + 1)
                yield Span("word", origin.start, origin.end, passage.text[said[0] : said[-1] + 1], said[0])


def _lone_signs(passage: Traced) -> Iterator[Span]:
    """Unicode counts these as punctuation, so they are in no span, but a front end may say their names."""
    for sign in _LONE_SIGN.finditer(passage.text):
        if not (origin := passage.origin(*sign.span())).kind:
            yield Span("word", origin.start, origin.end, sign[0], sign.start())


def _merged(passage: Traced, spans: list[Span]) -> list[Span]:
    """Words that come from the same typed characters are one word. An inserted word joins its neighbour."""
    merged: list[Span] = []
    for span in spans:
        last = merged[-1] if merged else None
        if last and (span.start < last.end or span.start == span.end or last.start == last.end):
            typed = [each for each in (last, span) if each.start < each.end] or [last]
            words = passage.text[last.position : span.position + len(span.words)]
            end = max(each.end for each in typed)
            merged[-1] = replace(last, kind="merged", start=typed[0].start, end=end, words=words)
        else:
            merged.append(span)
    return [span for span in merged if span.start < span.end]


def _typed_marks(gap: Traced) -> str:
    """The spaces between two words, and the punctuation there that the normaliser did not insert."""
    pairs = zip(gap.text, gap.origins, strict=True)
    return re.sub(r"\s+", " ", "".join(mark for mark, origin in pairs if mark.isspace() or origin.start < origin.end))


def _is_punctuation(character: str) -> bool:
    return unicodedata.category(character)[0] == "P"
