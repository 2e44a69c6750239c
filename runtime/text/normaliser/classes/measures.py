"""A number with a unit, and what it is divided by, as in 5 kg/m²."""

from voxkiln.runtime.text.normaliser.classes.fractions import FRACTION, fraction
from voxkiln.runtime.text.normaliser.rule import Found, Rule


def measure(found: Found) -> str:
    fields, language = found.fields, found.language
    forms = language.units[fields["unit"]]
    if found.agreed("noun") == "singular":
        forms = forms | {"other": forms.get("one", forms["other"])}
    words = language.counted(fields["number"], forms, language.scales.get(fields.get("scale", "")))
    if "low" in fields:
        words = f"{language.number(fields['low'])} {language.words['to']} {words}"
    return f"{language.minus} {words}" if "minus" in fields else words


def fractional_measure(found: Found) -> str | None:
    forms = found.language.units[found.fields["unit"]]
    # Russian and Polish, which have a form for "few", use the form for "other" with every fraction.
    is_singular = "whole" not in found.fields and "few" not in forms
    noun = forms.get("one", forms["other"]) if is_singular else forms["other"]
    return (amount := fraction(found)) and f"{amount} {noun}"


def height(found: Found) -> str:
    language = found.language
    feet = language.counted(found.fields["feet"], language.units["ft"])
    return f"{feet} {language.counted(found.fields['inches'], language.units['″'])}"


def divisor(found: Found) -> str:
    return found.language.divisors[found.fields["divisor"]]


# A letter before a hyphen or an apostrophe starts a word, as in "5 t-shirts" and "2 l'an".
_UNIT = r"[ -]?(?!\p{L}[-'’.]\p{L}){NOT_UNIT}(?<unit>{UNIT})(?![\p{L}\p{M}\d²³]|(?<=°)[-–]\d){UNIT_DOT}"
_CLUE = r"\d[ -]?(?:\w+\.? )?(?!in ){UNIT}(?![a-z])"

RULES = (
    Rule(
        "measure",
        r"(?<minus>{MINUS})?{FIRST}(?:(?<![-/])(?<low>{NUMBER})[-–])?(?<number>{NUMBER})"
        r"(?: (?<scale>{SCALE})\.?(?: {OF_WORD})?)?" + _UNIT,
        measure,
        _CLUE,
    ),
    Rule("measure", FRACTION + _UNIT, fractional_measure, r"\d[/⁄]\d|[¼-¾⅐-⅞]"),
    Rule("measure", r"""{FEET}{FIRST}(?<feet>\d)['’′] ?(?<inches>1[01]|\d)(?:["”″]|'')""", height, r"\d['’′] ?\d"),
    Rule(
        "measure",
        r"/(?<=[\d¼-¾⅐-⅞] ?[^\s\d]{0,20}/)(?<divisor>{DIVISOR})(?![\p{L}\p{M}\d²³])",
        divisor,
        r"[\d¼-¾⅐-⅞].{0,21}/\D",
    ),
)
