"""Spell digits out as a speaker would, so that "21" and "twenty-one" score as the same."""

import re
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from unicode_rbnf import RbnfEngine

# Longer runs are codes, which are read digit by digit.
LONGEST_NUMBER = 15
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
# With the ending that marks an ordinal or a case, as in 3e and 3-го.
_WHOLE_NUMBER = re.compile(r"(?<![\d.,])(0|[1-9]\d{0,8})(?![.,]?\d)(?:[-.']?([^\W\d_]{1,3})\b)?")
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,])\d{3}(?:\1\d{3})*")
_PERCENT = {"ko": "퍼센트", "es": " por ciento", "fr": " pour cent", "it": " per cento", "pt": " por cento"}
_PERCENT |= {"de": " prozent", "hi": " प्रतिशत"}
# These counters take native Korean numerals; 개월, 달러, 번지 and the like only look as if they did.
_KOREAN_NATIVE = re.compile(
    r"(?<![\d.,])([1-9]\d?)(?=\s*(?:개(?!월|국|년)|명|살|마리|시|번(?!지|호)|잔|병|권|장|달(?!러)|그릇|켤레|벌|송이|가지|군데|사람))"
)
_CLOCK = re.compile(r"\b([012]?\d):([0-5]\d)\b(?: o'clock)?")


def spell_numbers(text: str, language: str) -> str:
    """`language` comes from `base_language`. Digits stay as they are if CLDR has no rules for the language."""
    if not any(map(str.isdecimal, text)) or _engine(language) is None:
        return text
    text = _BEFORE.get(language, str)(text).replace("%", _PERCENT.get(language, "%"))
    return _NUMBER.sub(lambda match: f" {_spell(match.group(), language)} ", text)


def spell_as_in(text: str, other: str, language: str, normalised: Callable[[str], str]) -> str:
    """Each whole number that `other` has in words becomes those words, in any case or gender, or as an ordinal."""
    left = f" {other} "

    def as_there(match: re.Match[str]) -> str:
        nonlocal left
        forms = (normalised(form) for form in _forms(int(match[1]), language) if form)
        ending = (match[2] or "").casefold()[-1:]
        found = [form for form in forms if form.endswith(ending) and f" {form} " in left]
        if not found:
            return match[0]
        form = min(found, key=lambda form: (left.index(f" {form} "), -len(form)))
        left = left.replace(f" {form} ", " ", 1)
        return f" {form} "

    return _WHOLE_NUMBER.sub(as_there, text) if _engine(language) else text


def _forms(number: int, language: str) -> list[str]:
    engine = _engine(language)
    assert engine is not None
    forms = (_words(str(number), language, ruleset) for ruleset in engine.rulesets if ruleset.startswith("spellout-"))
    return [form for form in forms if not any(map(str.isdecimal, form))]


def spell_clock_times(text: str) -> str:
    """For English, where Whisper's normaliser handles all other numbers."""

    def spoken(match: re.Match[str]) -> str:
        hour, minute = (_words(part, "en") for part in match.groups())
        return f"{hour} o'clock" if match[2] == "00" else f"{hour} {'oh ' if match[2][0] == '0' else ''}{minute}"

    return _CLOCK.sub(spoken, text)


def _korean(text: str) -> str:
    text = re.sub(r"(?<!\d)(6|10)\s*월", lambda match: "유월" if match[1] == "6" else "시월", text)
    text = re.sub(r"(?<![\d.,])1\s*(?=번째)", "첫", text)
    text = re.sub(r"(?<![\d.,])1\s*(?=[만천백])", "", text)
    return _KOREAN_NATIVE.sub(lambda match: _words(match[1], "ko", "spellout-cardinal-native-attributive"), text)


def _chinese(text: str) -> str:
    text = re.sub(r"(\d+(?:\.\d+)?)%", r"百分之\1", text)
    return re.sub(r"(?<!\d)\d{4}(?=年)", lambda match: " ".join(match.group()), text)


_BEFORE: dict[str, Callable[[str], str]] = {"ko": _korean, "zh": _chinese}


def _spell(number: str, language: str) -> str:
    if grouped := _GROUPED.fullmatch(number):
        number = number.replace(grouped[1], "")
    parts = re.split("[.,]", number)
    if len(number) > LONGEST_NUMBER or (len(parts[0]) > 1 and int(parts[0][0]) == 0):
        return " ".join(_words(digit, language) for digit in "".join(parts))
    if len(parts) == 2:
        return _words(f"{int(parts[0])}.{''.join(str(int(digit)) for digit in parts[1])}", language)
    return " ".join(_words(part, language) for part in parts)


def _words(number: str, language: str, ruleset: str | None = None) -> str:
    engine = _engine(language)
    assert engine is not None
    value = number if "." in number else int(number)
    try:
        return str(engine.format_number(value, ruleset_names=[ruleset] if ruleset else None).text)
    except Exception:  # CLDR's rules have gaps, such as fractions in some languages.
        return number


@cache
def _engine(language: str) -> "RbnfEngine | None":
    from unicode_rbnf import RbnfEngine

    return RbnfEngine.for_language(language) if language in RbnfEngine.get_supported_languages() else None
