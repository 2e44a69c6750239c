"""Fractions, typed with a slash or as one character, with or without a whole number before them."""

import unicodedata

from voxkiln.runtime.text.normaliser.rule import Found, Rule


def fraction(found: Found) -> str | None:
    fields, language = found.fields, found.language
    typed = unicodedata.normalize("NFKC", fields["fraction"]).replace("⁄", "/")
    above, below = typed.split("/")
    if int(above) >= int(below):
        return None
    if typed in (names := language.tables.get("fraction", {})):
        words = names[typed]
    elif "over" in language.words:
        words = f"{language.spell(above)} {language.words['over']} {language.spell(below)}"
    else:
        size = "one" if above == "1" else "many"
        part = language.spell(below, f"{size}_part") + language.words.get(f"{size}_part_ending", "")
        part = language.tables.get("denominator", {}).get(below, part).split("|")[0 if above == "1" else -1]
        words = f"{language.spell(above, 'numerator')} {part}"
    if "whole" in fields:
        whole = language.spell(fields["whole"], "numerator" if "numerator" in language.rule_sets else "cardinal")
        words = f"{whole} {language.words['and']} {words}"
    return f"{language.minus} {words}" if "minus" in fields else words


_ONE_CHARACTER = r"[¼-¾⅐-⅞]|\d{1,3}⁄\d{1,3}"
_SLASHED = r"(?<![\d/])[1-9]\d?/(?:[2-9]|10|16|32|64|100)(?![/\d]|[.,]\d)"
_BEFORE = r"{HAS_WORDS}(?<minus>{MINUS})?(?:{FIRST}(?<whole>\d{1,6})(?: |(?=[¼-¾⅐-⅞])))?"
FRACTION = rf"{_BEFORE}(?<fraction>{_ONE_CHARACTER}|{{FIRST}}{_SLASHED})"

RULES = (
    # With no whole number and no unit, 3/4 may be a date and 9/10 a mark. A language's file says which are fractions.
    Rule(
        "fraction",
        rf"{_BEFORE}(?<fraction>{_ONE_CHARACTER}|(?:(?<=\d )|{{FIRST}}{{PLAIN_FRACTION}}){_SLASHED}{{END}})",
        fraction,
        r"\d[/⁄]\d|[¼-¾⅐-⅞]",
    ),
)
