"""Whole numbers in words, by CLDR's rule-based number formats."""

from decimal import Decimal
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from unicode_rbnf import RbnfEngine

# Longer runs of digits are codes.
LONGEST_NUMBER = 15


@cache
def engine(locale: str) -> "RbnfEngine | None":
    """`locale` is such as `pt_PT`. None if CLDR cannot spell numbers in its language."""
    from unicode_rbnf import RbnfEngine

    supported = RbnfEngine.get_supported_languages()
    name = next((name for name in (locale, locale.partition("_")[0]) if name in supported), None)
    return RbnfEngine.for_language(name) if name else None


def spelt(number: int | str, locale: str, rule_set: str) -> str | None:
    """`rule_set` is CLDR's name for it, less `spellout-`. None where CLDR's rules have a gap."""
    from unicode_rbnf.engine import RbnfError

    if not (rules := engine(locale)):
        return None
    try:
        words: str = rules.format_number(number, ruleset_names=[f"spellout-{rule_set}"]).text
    except RbnfError:
        return None
    return words.replace(",", "").strip() or None


def plural_category(number: str, locale: str) -> str:
    """CLDR's category for a number such as `1.50`: one, few, many, other and so on."""
    from unicode_rbnf.plural_rules import get_plural_category

    return str(get_plural_category(locale, Decimal(number)))
