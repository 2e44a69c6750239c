"""A rule says what one class of span looks like, and puts such a span into words."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from voxkiln.runtime.text.normaliser.language import Language
from voxkiln.runtime.text.normaliser.patterns import compiled

# A match's named groups, without those that took no part in it.
Fields = dict[str, str]


@dataclass(frozen=True)
class Found:
    """A match of a rule's pattern."""

    fields: Fields
    language: Language
    text: str = ""
    start: int = 0
    end: int = 0

    def agreed(self, form: str) -> str:
        """The grammatical form that the neighbouring words call for, where `form` is the usual one."""
        for case in self.language.agreement:
            sides = ((case.get("before", ""), self.start), (case.get("after", ""), self.end))
            if case["form"] == form and all(compiled(side, self.language).match(self.text, at) for side, at in sides):
                return case["becomes"]
        return form


# It returns None to leave the text to the other rules, as for a date with a thirteenth month.
Verbaliser = Callable[[Found], str | None]


@dataclass(frozen=True)
class Rule:
    kind: str
    # In the notation of `patterns.py`. The rule does not apply in a language that lacks one of its parts.
    pattern: str
    # Or the name of one of the language's `words`. The empty name leaves the span out.
    say: Verbaliser | str
    # A text without a match for this has none for the pattern, which then need not be compiled.
    clue: str = r"\d"

    def applies_in(self, language: Language) -> bool:
        return callable(self.say) or not self.say or self.say in language.words

    def words(self, match: re.Match[str], language: Language) -> str | None:
        if not callable(self.say):
            return self.say and language.words[self.say]
        fields = {name: value for name, value in match.groupdict().items() if value}
        return self.say(Found(fields, language, match.string, *match.span()))


def looked_up(found: Found) -> str:
    """For a pattern with one group, which is named after one of the language's tables."""
    ((table, typed),) = found.fields.items()
    return found.language.tables[table][typed]
