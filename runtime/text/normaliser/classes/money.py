"""Amounts of money, with the currency on either side."""

from voxkiln.runtime.text.normaliser.language import Forms, filled
from voxkiln.runtime.text.normaliser.rule import Found, Rule


def money(found: Found) -> str | None:
    fields, language = found.fields, found.language
    forms, typed = _noun(found), fields["number"]
    scale = language.scales.get(fields.get("scale") or fields.get("letter", ""))
    whole, _, decimals = language.value(typed).partition(".")
    cent = language.cents.get(forms["code"])
    decimals = f"{decimals}0" if cent and len(decimals) == 1 else decimals
    if "low" in fields:
        # "$12 - $2" is a subtraction, or two amounts with a dash between them.
        is_rising = scale or float(language.value(fields["low"])) < float(language.value(typed))
        if not is_rising or fields.get("again", fields["currency"]) != fields["currency"]:
            return None
        words = f"{language.number(fields['low'])} {language.words['to']} {language.counted(typed, forms, scale)}"
    elif scale or len(decimals) != 2 or not (cent or decimals == "00") or not language.has_file:
        words = language.counted(typed, forms, scale)
    elif not cent or decimals == "00":
        words = language.counted(whole or "0", forms)
    else:
        minor = language.counted(str(int(decimals)), _attributive(found, cent))
        major = language.counted(whole, forms) if int(whole or 0) else ""
        words = filled(language.words["price"], major=major, minor=minor) if major else minor
    return f"{language.minus} {words}" if fields.keys() & {"minus", "inner_minus"} else words


def currency(found: Found) -> str:
    """A sign with no amount."""
    forms = found.language.currencies[found.fields["currency"]]
    return forms.get("one", forms["other"])


def _noun(found: Found) -> Forms:
    return _attributive(found, found.language.currencies[found.fields["currency"]])


def _attributive(found: Found, forms: Forms) -> Forms:
    """English has "a twenty dollar bill"."""
    return forms | {"other": forms.get("one", forms["other"])} if found.agreed("noun") == "singular" else forms


_SIGN_FIRST = r"(?<minus>{MINUS})?(?<currency>{CURRENCY})(?:(?<=\p{L})\.)? ?"
_SCALE = r"(?:[ -]?(?<scale>{SCALE}){END}{SCALE_DOT}|(?: (?=[MmBbKk]))?(?<letter>{SCALE_LETTER}){END}(?![&'’]|-\p{L}))?"
_AMOUNT = r"(?<number>{PRICE}){LAST}(?:[.,][-–](?!\d))?" + _SCALE + "(?: {CURRENCY_WORD}{END})?"
_CLUE = r"[$£¥\u20a0-\u20c0৳฿]|{CURRENCY_NAME}"

RULES = (
    Rule("money", _SIGN_FIRST + "(?<inner_minus>{INNER_MINUS})?" + _AMOUNT, money, _CLUE),
    Rule(
        "money",
        _SIGN_FIRST + r"(?<low>{PRICE})(?:[-–](?={PRICE}{LAST}(?!%))|(?: ?[-–] ?| {TO} )(?<again>{CURRENCY}) ?"
        r"| {TO} (?={PRICE}{LAST}{PRICE_END}))(?!(?<=[.,]\d\d\D{1,6})|\d+[.,]\d\d(?!\d| {SCALE}))" + _AMOUNT,
        money,
        rf"(?:{_CLUE}) ?[\d., ]+(?:[-–]|{{TO}})",
    ),
    Rule(
        "money",
        r"(?<minus>{MINUS})?{FIRST}(?:(?<low>{PRICE})[-–])?(?<number>{PRICE})(?:[.,][-–])?"
        r"(?: ?(?<scale>{SCALE}){END}\.?(?: {OF_WORD})?| ?(?<letter>{SCALE_LETTER}))?"
        r" ?(?<currency>{CURRENCY})(?!\d|(?<= {CURRENCY}) {SIGN_FIRST}\d)(?:(?<=\p{Ll}){DOT})?",
        money,
        rf"\d.{{0,20}}(?:{_CLUE})",
    ),
    Rule("money", r"{HAS_WORDS}(?!\p{L})(?<currency>{CURRENCY})", currency, _CLUE),
)
