"""Numbers that a front end would misread, with their powers and ranges. A plain number is left in digits."""

import unicodedata

from voxkiln.runtime.text.normaliser.language import filled
from voxkiln.runtime.text.normaliser.rule import Found, Rule


def number(found: Found) -> str:
    words = found.language.number(found.fields["number"])
    return f"{found.language.minus} {words}" if "minus" in found.fields else words


def scaled(found: Found) -> str:
    """Such as "2,5 Mrd."."""
    return found.language.counted(found.fields["number"], found.language.scales[found.fields["scale"]])


def power(found: Found) -> str:
    language = found.language
    typed = unicodedata.normalize("NFKC", found.fields["exponent"]).lstrip("+")
    size = language.number(typed.lstrip("-−–"))
    exponent = size if typed[0].isdecimal() else f"{language.minus} {size}"
    words = language.tables.get("power", {}).get(typed) or filled(language.words["power"], exponent=exponent)
    return f"{language.words['times']} {language.spell(10)} {words}" if "scientific" in found.fields else words


def small_digits(found: Found) -> str:
    """Such as those of CO₂ and ①."""
    digits = "".join(filter(str.isdecimal, unicodedata.normalize("NFKC", found.fields["digits"])))
    return found.language.number(digits)


_RAISED = "[⁰¹²³⁴-⁹]"
# After a longer word, a raised number is a footnote's mark.
_BASE = r"(?<=[\d)]|{START}\p{L}{1,2})"

RULES = (
    Rule("number", r"(?<minus>{MINUS})(?<number>{NUMBER}){LAST}(?!:\d)", number, r"[-−–]\.?\d"),
    Rule("number", r"{HAS_WORDS}{FIRST}(?={SPACED}|\.\d)(?<number>{NUMBER}){LAST}", number, r"\d \d{3}|(?<!\d)\.\d"),
    Rule(
        "number", r"{FIRST}(?<number>{NUMBER}) ?(?<scale>{SHORT_SCALE}){END}{SCALE_DOT}", scaled, r"\d ?{SHORT_SCALE}\b"
    ),
    Rule("number", r"{SPELLING}(?<number>\d+(?:[.,]\d+)*)", number),
    Rule("power", rf"{{HAS_WORDS}}(?=[⁻⁺]?{_RAISED}){_BASE}(?<exponent>[⁻⁺]?{_RAISED}{{1,9}})", power, _RAISED),
    Rule(
        "power",
        r"{HAS_WORDS}(?= ?[*^])(?:(?<=[\p{L}\d)]) ?\^ ?|(?<=\d) ?\*\* ?)(?<exponent>[-−–+]?{UNGROUPED}){LAST}",
        power,
        r"\^|\*\*",
    ),
    Rule(
        "power",
        r"{HAS_WORDS}(?<scientific>[eE])(?<={FIRST}\d(?:[.,]\d{1,18})?[eE])(?:(?=[-−+])|(?<=[.,]\d+[eE]))"
        r"(?<exponent>[-−+]?\d{1,3}){END}(?!-)",
        power,
        r"\d[eE][-−+]?\d",
    ),
    Rule("number", rf"(?<digits>{_RAISED}{{1,9}}|[₀-₉]{{1,9}}|[①-⒛])", small_digits, f"{_RAISED}|[₀-₉①-⒛]"),
    # A chain such as 123-45-6789 is no range, and nor is a number with a leading zero.
    Rule(
        "range",
        r"[-–~](?<={FIRST}(?<![/]|[\p{L}\d][-–])(?!0\d){NUMBER}"
        r"(?: ?(?:{UNIT}|{CURRENCY})|{SCALE_LETTER}|st|nd|rd|th|s)?.)"
        r"(?=(?!0\d){CURRENCY}?{NUMBER}(?![-–/.,]?\d|-| ?=))",
        "to",
        r"\d\D{0,5}[-–~]\D{0,3}\d",
    ),
)
