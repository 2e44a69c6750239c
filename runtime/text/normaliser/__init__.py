"""Text as people type it, to the words that a reader would say. The result is text again, for any front end.

    typed text ─ tidying ─ Markdown ─ inline phonemes ─ lexicon ─ classifying ─ words

Each step keeps the offsets of what it rewrites.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from voxkiln.runtime.text import inline
from voxkiln.runtime.text.lexicon import Lexicon
from voxkiln.runtime.text.normaliser import east_asian, markdown
from voxkiln.runtime.text.normaliser.classifying import classified
from voxkiln.runtime.text.normaliser.language import Language, language_for
from voxkiln.runtime.text.normaliser.patterns import MASK, compiled
from voxkiln.runtime.text.normaliser.say_as import SAY_AS, said_as
from voxkiln.runtime.text.normaliser.tidying import tidied
from voxkiln.runtime.text.splitting import PARAGRAPH_END
from voxkiln.runtime.text.traced import Edit, Traced

_SPACES = re.compile(r"\s{2,}|[^\S ]")
_NUMBERED_LINE = re.compile(r"^ ?\d+(?=\. )", re.MULTILINE)
FALSE_LIST_ITEM = r"\. {ORDINAL_NOUN}|\. {SHORT_MONTH}{END}"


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
    skips_code: bool = False
    # A family's own clean-up, which comes first.
    cleaner: Callable[[Traced], Traced] | None = None

    def __call__(self, text: str) -> str:
        """The normalised text, with an empty line between paragraphs."""
        return "\n\n".join(paragraph.text for paragraph in self.paragraphs(Traced.typed(text)))

    def paragraphs(self, text: Traced) -> list[Traced]:
        """The words of each paragraph of a text that may be Markdown."""
        text = inline.links_as_blocks(self.cleaner(text) if self.cleaner else text)
        if self.enabled:
            blocks = markdown.blocks(self._without_false_lists(tidied(text)), skip_code=self.skips_code)
        else:
            blocks = text.split(PARAGRAPH_END)
        return list(filter(None, map(self._words, blocks)))

    def paragraph(self, text: Traced) -> Traced:
        """The words of a text that is not Markdown, and in which SSML may have named the class of some spans."""
        text = text.edited(self._named_spans(text))
        return self._words(tidied(text) if self.enabled else text)

    def _words(self, text: Traced) -> Traced:
        text = inline.without_false_phonemes(_single_spaced(text) if self.enabled else text.strip())
        if self.lexicon:
            text = text.edited(self.lexicon.edits(self._masked(text)))
        if not self.enabled:
            return text
        if self._language.base_code in east_asian.LANGUAGES:
            return east_asian.written_out(text, self._masked, self._language.base_code).strip()
        return _single_spaced(text.edited(classified(self._masked(text), self._language)))

    def _named_spans(self, text: Traced) -> Iterator[Edit]:
        end = 0
        for origin, run in groupby(text.origins):
            start, end = end, end + sum(1 for _ in run)
            if origin.kind.startswith(SAY_AS):
                typed = text.text[start:end]
                words = said_as(origin.kind, tidied(text[start:end]).text.strip(), self._language) or typed
                # The spaces keep its words apart from a neighbour that touches it.
                before, after = (
                    " " * each.isalnum() for each in (text.text[start - 1 : start], text.text[end : end + 1])
                )
                yield Edit(start, end, f"{before}{words.strip()}{after}", "say-as")

    def _without_false_lists(self, text: Traced) -> Traced:
        """In German, a line that starts "3. Mai" starts with an ordinal, and is not an item of a list."""
        if "ordinal_noun" not in self._language.patterns:
            return text
        ends = (line.end() for line in _NUMBERED_LINE.finditer(text.text))
        noun = compiled(FALSE_LIST_ITEM, self._language)
        return text.edited(Edit(end, end, "\\") for end in ends if noun.match(text.text, end))

    def _masked(self, text: Traced) -> str:
        return self._marks.sub(lambda mark: MASK * len(mark[0]), text.text)

    @cached_property
    def _language(self) -> Language:
        return language_for(self.language, self.spells_numbers)

    @cached_property
    def _marks(self) -> re.Pattern[str]:
        return re.compile("|".join([inline.PHONEMES.pattern, inline.PAUSE.pattern, *map(re.escape, self.tags)]))


def plain(text: Traced) -> Traced:
    """The text without Markdown, and with letters and spaces in their standard forms."""
    return Traced.joined(map(_single_spaced, markdown.blocks(tidied(text))), "\n\n")


def _single_spaced(text: Traced) -> Traced:
    return text.strip().sub(_SPACES, " ")
