"""The named parts of the rules' patterns. In a pattern, `{NUMBER}` stands for the part of that name.

A pattern has to mean the same to Python's `regex` module and to JavaScript with its `u` flag, since the web page is
given it. So none uses `\\w`, `\\b`, inline flags or needless escapes.
"""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

from voxkiln.runtime.text.normaliser import spelling
from voxkiln.runtime.text.normaliser.language import Language

# It stands in for each character of inline phonemes, a pause or an expression tag, which no rule may change.
MASK = "\ufffc"
_PART = re.compile(r"\{([A-Z][A-Z_]+)\}")
# A language's file may replace any of these, and adds its own.
_SHARED = {
    # The edges of a word, and of a number.
    "START": r"(?<![\p{L}\p{M}\d])",
    "END": r"(?![\p{L}\p{M}\d])",
    "FIRST": r"(?:(?<![\p{L}\p{M}\d_]|\d[.,])|(?<=\dx))",
    "LAST": r"(?![.,]?\d)",
    "OPENING": r"""(?<![^\s("“‘«„\[])""",
    "CAPITAL": rf"[\p{{Lu}}{MASK}]",
    # An abbreviation's dot. It is left in the text where it also ends the sentence.
    "DOT": r"(?:\.(?!{NEW_SENTENCE}))?",
    "NEW_SENTENCE": r"""["”’)]*(?:$| ["“‘(]?{STARTER}{END}(?!\. {CAPITAL}))""",
    "STARTER": r"\p{Lu}\p{L}*",
    "UNIT_DOT": r"(?:\.(?= \p{Ll}|,))?",
    "SPACED": r"[1-9]\d{0,2}(?: \d{3}){1,4}",
    "NUMBER": r"(?:(?:{GROUPED}|{SPACED})(?:{DECIMAL}\d{1,18})?|{UNGROUPED})",
    "PRICE": "{NUMBER}",
    "UNGROUPED": r"\d{1,15}(?:[.,]\d{1,18})?",
    "YEAR": r"[12]\d{3}",
    "DAY": r"(?:[12]\d|3[01]|0?[1-9])",
    "HOUR": r"(?:2[0-4]|[01]?\d)",
    # What has to be absent where a unit's symbol starts, since the symbol is also a word there.
    "NOT_UNIT": "",
    # The same for a month's name, and what has to follow its short form.
    "NOT_MONTH": "",
    "SHORTENED": r"\.| {YEAR}",
    "SHORT_BEFORE_YEAR": r"\.",
    # The optional words and endings of a date, such as those of "the 3rd of May, 1987".
    "ARTICLE": "(?!)",
    "DAY_ENDING": "",
    "OF": "",
    "BEFORE_YEAR": " ",
    "YEAR_WORD": "",
    # What may come before a year of two digits, besides a slash.
    "SHORT_DATE": "(?!)",
    # The parts of an amount of money that only some languages have.
    "CURRENCY_WORD": "(?!)",
    "SIGN_FIRST": "(?!)",
    "SCALE_DOT": r"(?:(?<=\p{L}{3})(?<!\p{L}{5})\.(?= \p{Ll}|,))?",
    "PRICE_END": r" {SCALE}|[.,;)]?$|[.,;)] ",
    "CLOCK_WORD": "(?!)",
    "HOUR_WORD": "(?!)",
    "RATIO_WORD": "(?!)",
    "PLAIN_FRACTION": "(?!)",
    # What tells an initial from a letter that ends a sentence, and a title from other words.
    "BEFORE_A_LETTER": r"[Vv]itamin[ae]?|[Pp]lan",
    "NO_NAME": "(?!)",
    "NAME_PARTICLE": "van|von|de",
    "AS_A_STREET": "(?!)",
    "UNDOTTED_TITLE": "(?!)",
    # A noun that shows the number before it to be a count.
    "PLURAL": "(?!)",
    # After a number, these show that it counts something, and is no day or year.
    "COUNTED": r"(?: ?(?:{SCALE}|{NOT_UNIT}{UNIT}){END}| ?[%$£€](?!\d))",
}


def any_of(words: Iterable[str]) -> str | None:
    """None for no words."""
    escaped = (re.sub(r"[$^.*+?(){}\[\]|\\]", r"\\\g<0>", word) for word in sorted(words, key=lambda w: (-len(w), w)))
    return "|".join(escaped) or None


def in_any_case(words: Iterable[str]) -> set[str]:
    return {each for word in words for each in (word, word.lower(), word.capitalize(), word.upper())}


def _grouped(language: Language) -> str:
    commas, dots = r"[1-9]\d{0,2}(?:,\d{3}){1,4}|[1-9]\d?(?:,\d\d){1,5},\d{3}", r"[1-9]\d{0,2}(?:[.’]\d{3}){1,4}"
    swiss = r"[1-9]\d{0,2}(?:’\d{3}){1,4}"
    return {".": f"{commas}|{swiss}", ",": dots}.get(language.words.get("decimal", ""), f"{commas}|{dots}")


def _currency(language: Language) -> str:
    signs = [symbol for symbol in language.currencies if not symbol[0].isalpha()]
    names = any_of(language.currencies.keys() - signs)
    return f"{any_of(signs)}" + (rf"|(?<![\p{{L}}°])(?:{names})(?![\p{{L}}\p{{M}}])" if names else "")


def _short_scales(language: Language) -> Iterable[str]:
    for typed, forms in language.scales.items():
        if len(typed) > 1 and typed.lower() not in (forms[key].lower() for key in forms.keys() - {"symbol"}):
            yield typed


# These come from CLDR, which is opened only for a text that needs it.
_DERIVED: dict[str, Callable[[Language], str | None]] = {
    "GROUPED": _grouped,
    "DECIMAL": lambda language: any_of(language.words.get("decimal", ".,")),
    "MINUS": lambda language: r"""−|(?<![^\s(\[{=:;,<>≤≥≈~/*×"“«])[-–]""" if language.minus else "(?!)",
    "INNER_MINUS": lambda language: "[-−–]" if language.minus else "(?!)",
    "CURRENCY": _currency,
    "CURRENCY_NAME": lambda language: any_of(filter(str.isalpha, language.currencies)) or "(?!)",
    "TO": lambda language: language.words.get("to"),
    "OF_WORD": lambda language: language.words.get("of", "(?!)"),
    "UNIT": lambda language: any_of(language.units),
    "DIVISOR": lambda language: any_of(language.divisors),
    "SCALE": lambda language: any_of(typed for typed in language.scales if len(typed) > 1) or "(?!)",
    "SHORT_SCALE": lambda language: any_of(_short_scales(language)),
    "SCALE_LETTER": lambda language: any_of(typed for typed in language.scales if len(typed) == 1) or "(?!)",
    "MONTH": lambda language: any_of(in_any_case(language.months)),
    "SHORT_MONTH": lambda language: any_of(in_any_case(language.short_months)),
    "SHORT_WEEKDAY": lambda language: any_of({*language.short_weekdays, *map(str.title, language.short_weekdays)}),
    "WEEKDAY": lambda language: any_of(language.weekdays),
    # These two match nothing. They switch a rule on.
    "SPELLING": lambda language: "" if language.spells_numbers and spelling.engine(language.locale) else None,
    "HAS_WORDS": lambda language: "" if language.has_file else None,
}


def _part(name: str, language: Language) -> str | None:
    if isinstance(own := language.patterns.get(name.lower()), list):
        # A list holds words, which may also start a sentence.
        return any_of({*own, *(word[0].upper() + word[1:] for word in own)})
    if own is not None:
        return own
    if name in _DERIVED:
        return _DERIVED[name](language)
    return _SHARED[name] if name in _SHARED else any_of(language.tables.get(name.lower(), ()))


@lru_cache(maxsize=8192)
def expanded(pattern: str, language: Language) -> str | None:
    """None if the language lacks one of the pattern's parts."""
    parts = {}
    for name in set(_PART.findall(pattern)):
        if (part := _part(name, language)) is None or (part := expanded(part, language)) is None:
            return None
        parts[name] = f"(?:{part})" if part else ""
    return _PART.sub(lambda name: parts[name[1]], pattern)


@lru_cache(maxsize=4096)
def compiled(pattern: str, language: Language) -> Any:
    """None if the language lacks one of the pattern's parts."""
    if (source := expanded(pattern, language)) is None:
        return None
    # The standard `re` module has neither Unicode's properties nor look-behinds of any length.
    import regex

    return regex.compile(source)
