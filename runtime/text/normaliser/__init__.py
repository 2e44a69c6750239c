"""Text as people type it, to the words that a reader would say. The result is text again, for any front end."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from voxkiln.runtime.text import inline
from voxkiln.runtime.text.language_codes import without_region
from voxkiln.runtime.text.lexicon import Lexicon
from voxkiln.runtime.text.normaliser import east_asian, markdown, rules

_LINE_END = re.compile("\r\n?|[\x85\u2028]")
_SPACE = re.compile(r"[^\S\n]+")
# A soft hyphen, a space without width, a word joiner, a byte order mark. The joiners of Persian and Hindi are spelling.
_INVISIBLE = re.compile("[\xad\u200b\u2060\ufeff]")
# Ligatures, full-width letters and digits, half-width kana, and the mathematical letters of social media.
_STYLED = re.compile("[\ufb00-\ufb06０-９Ａ-Ｚａ-ｚ\uff66-\uff9f\U0001d400-\U0001d7ff]+")
# One rule's words can be another's input. Ordinary text settles in two passes.
MOST_PASSES = 6


@dataclass(frozen=True)
class Normaliser:
    # None if the language is not known.
    language: str | None
    lexicon: Lexicon | None = None
    # The model's expression tags, which pass through whole.
    tags: Sequence[str] = ()
    # For a voice that reads letters. Other front ends read a plain number well.
    spells_numbers: bool = False
    # False leaves all but the lexicon's words and the inline phonemes as they were typed.
    enabled: bool = True

    def __call__(self, text: str) -> str:
        """The normalised text, with an empty line between paragraphs."""
        text = inline.links_as_blocks(text)
        text = _until_stable(plain, text) if self.enabled else text
        if self.lexicon:
            text = self._between_marks(self.lexicon.applied, text)
        return _until_stable(self._once, text) if self.enabled else text

    def _once(self, text: str) -> str:
        return self._between_marks(self._words, plain(inline.links_as_blocks(text)))

    def _words(self, text: str) -> str:
        base_code = without_region(self.language or "")
        if base_code in east_asian.LANGUAGES:
            return east_asian.written_out(text, base_code)
        return rules.written_out(text, self.language, self.spells_numbers)

    @cached_property
    def _marks(self) -> re.Pattern[str]:
        return re.compile("|".join([inline.PHONEMES.pattern, inline.PAUSE.pattern, *map(re.escape, self.tags)]))

    def _between_marks(self, change: Callable[[str], str], text: str) -> str:
        parts, start = [], 0
        for mark in self._marks.finditer(text):
            parts += [change(text[start : mark.start()]), mark[0]]
            start = mark.end()
        return "".join([*parts, change(text[start:])])


def plain(text: str) -> str:
    """The text without Markdown, and with letters and spaces in their standard forms."""
    text = _INVISIBLE.sub("", _LINE_END.sub("\n", text).replace("\u2029", "\n\n"))
    text = unicodedata.normalize("NFC", _STYLED.sub(lambda run: unicodedata.normalize("NFKC", run[0]), text))
    return "\n\n".join(filter(None, (" ".join(block.split()) for block in markdown.blocks(_SPACE.sub(" ", text)))))


def _until_stable(change: Callable[[str], str], text: str) -> str:
    for _ in range(MOST_PASSES):
        if (changed := change(text)) == text:
            break
        text = changed
    return text
