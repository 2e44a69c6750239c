"""The words for a text whose class SSML's `say-as` has named."""

import re

from voxkiln.runtime.text.normaliser.classes import codes, dates
from voxkiln.runtime.text.normaliser.language import Language, filled
from voxkiln.runtime.text.normaliser.rule import Found
from voxkiln.runtime.text.normaliser.spelling import LONGEST_NUMBER

# An origin's kind is this, the value of `interpret-as`, a colon, and the value of `format`.
SAY_AS = "say-as:"
_FIELDS = {"d": "day", "m": "month", "y": "year"}


def said_as(kind: str, text: str, language: Language) -> str | None:
    """None if the text is not of that class, or the class is unknown. The text is then read like any other."""
    name, _, format = kind.removeprefix(SAY_AS).partition(":")
    if name == "digits":
        return re.sub(r"\d+", lambda digits: f" {language.digits(digits[0])} ", text).strip()
    if name in ("characters", "spell-out", "verbatim"):
        return _characters(text, language)
    if name == "telephone" and re.fullmatch(r"\+?[-\d ()./]*\d[-\d ()./]*", text):
        return codes.code(Found({"code": text if language.has_file else text.lstrip("+")}, language))
    number = language.value(text)
    if name in ("cardinal", "number") and number.isdecimal() and len(number) <= LONGEST_NUMBER:
        return language.spell(number)
    if name == "ordinal" and number.isdecimal() and len(number) <= LONGEST_NUMBER:
        return language.spell(number, "nth" if language.has_file else "ordinal")
    return _date(text, format, language) if name == "date" and language.has_file else None


def _characters(text: str, language: Language) -> str:
    names = language.tables.get("sign", {}) | language.tables.get("address_sign", {})
    names |= {".": language.words["dot"]} if language.has_file else {}
    # The commas keep letters from running together into a word, and keep English's A from being the article.
    said = (language.digits(each) or names.get(each, each.upper()) for each in "".join(text.split()))
    return ", ".join(language.words.get("letter_a", each) if each == "A" else each for each in said)


def _date(text: str, format: str, language: Language) -> str | None:
    numbers = re.split(r"[-/. ]+", text)
    if not re.fullmatch(r"[dmy]{1,3}", format) or len(numbers) != len(format):
        return None
    if not all(re.fullmatch(r"\d{1,4}", number) for number in numbers):
        return None
    fields = {_FIELDS[letter]: number for letter, number in zip(format, numbers, strict=True)}
    found = Found(fields, language)
    if fields.keys() >= {"day", "month"}:
        return dates.date(found)
    if not 1 <= int(fields.get("month", 1)) <= 12:
        return None
    day = language.spell(fields["day"], "day") if "day" in fields else ""
    month = language.months[int(fields["month"]) - 1] if "month" in fields else ""
    return filled(
        "[{day} ][{month} ][{year}]", day=day, month=month, year=dates.year(found) if "year" in fields else ""
    )
