"""Find each span of a text once, decide what it is, and put it into words.

Every rule sees the text as it was typed, and never another rule's words. Of the matches that start first, the longest
wins. Order decides only between matches of the same extent.
"""

import re
import unicodedata
from collections.abc import Iterator

from voxkiln.runtime.text.normaliser.classes import RULES
from voxkiln.runtime.text.normaliser.language import Language
from voxkiln.runtime.text.normaliser.patterns import compiled, expanded
from voxkiln.runtime.text.normaliser.rule import Rule
from voxkiln.runtime.text.traced import Edit

_AFTER_A_SENTENCE = re.compile(r"""[.!?]["”’)]? ["“‘(]?$""")


def classified(text: str, language: Language) -> Iterator[Edit]:
    """The edits for one paragraph, with the spaces that keep their words apart from their neighbours."""
    done, last = 0, ""
    for start, end, words, kind in _spans(text, language):
        last = text[start - 1] if start > done else last
        # Without a pause, "In 2020 $5" would be heard as one number.
        if kind in ("money", "measure") and start > done and re.fullmatch(r"\d ", text[max(0, start - 2) : start]):
            yield Edit(start - 1, start - 1, ",")
        # eSpeak and the splitting of sentences both take a small letter after a dot to continue the sentence.
        if _AFTER_A_SENTENCE.search(text, max(done, start - 4), start) or (start == 0 and text[0].isupper()):
            words = words[:1].upper() + words[1:]
        before = " " if _is_wordlike(words[:1]) and (_is_wordlike(last) or last in tuple(")]")) else ""
        after = " " if words and (_is_wordlike(text[end : end + 1]) or text[end : end + 1] in tuple("([")) else ""
        words = f"{before}{words}{after}"
        yield Edit(start, end, words, kind)
        done, last = end, words[-1:] or last


def _is_wordlike(character: str) -> bool:
    return bool(character) and unicodedata.category(character)[0] in "LMN"


def _spans(text: str, language: Language) -> Iterator[Edit]:
    # The next match of each rule that still has one.
    upcoming: dict[Rule, re.Match[str]] = {}

    def advance(rule: Rule, position: int) -> None:
        if (pattern := compiled(rule.pattern, language)) and (match := pattern.search(text, position)):
            upcoming[rule] = match
        else:
            upcoming.pop(rule, None)

    for rule in RULES:
        if (clue := expanded(rule.clue, language)) and re.search(clue, text) and rule.applies_in(language):
            advance(rule, 0)
    while upcoming:
        rule, match = min(upcoming.items(), key=lambda item: (item[1].start(), -item[1].end()))
        if (words := rule.words(match, language)) is None:
            advance(rule, match.start() + 1)
            continue
        yield Edit(*match.span(), words, rule.kind)
        for overtaken in [rule for rule, other in upcoming.items() if other.start() < match.end()]:
            advance(overtaken, match.end())
