"""Ordinals, and Roman numerals where a word shows that they are numerals."""

from voxkiln.runtime.text.normaliser.rule import Found, Rule

_ROMAN_VALUES = {"I": 1, "V": 5, "X": 10, "L": 50}


def ordinal(found: Found) -> str:
    language, ending = found.language, found.fields.get("ending", "")
    typed = found.fields.get("number")
    number = language.value(typed) if typed else _roman_value(found.fields["roman"])
    form = language.tables.get("ordinal_ending", {}).get(ending, language.rule_sets["nth"])
    # CLDR lacks some of Hindi's forms, in which the ending is simply added to the cardinal.
    return language.spell(number, found.agreed(form)) if form else language.spell(number) + ending


def roman(found: Found) -> str:
    return found.language.spell(_roman_value(found.fields["roman"]))


def regnal(found: Found) -> str:
    number = found.language.spell(_roman_value(found.fields["roman"]), "nth")
    return found.language.words.get("regnal", "{}").replace("{}", number)


def _roman_value(numeral: str) -> int:
    values = [_ROMAN_VALUES[letter] for letter in numeral.upper()]
    return sum(-value if value < after else value for value, after in zip(values, [*values[1:], 0], strict=True))


_WHOLE = r"{FIRST}(?<number>{GROUPED}|{SPACED}|\d{1,15})"
# A lone I or L is more often a word or a letter.
_ROMAN = r"(?<roman>(?=[IVXL]{2}|[VX])(?:XL|L?X{0,3})(?:IX|IV|V?I{0,3}))(?<=[IVXL])"
_CLUE = r"\b[IVXL]+"

RULES = (
    Rule("ordinal", _WHOLE + "(?<ending>{ORDINAL_ENDING}){END}", ordinal, r"\d{ORDINAL_ENDING}"),
    # German's dot and the degree sign of Italian make an ordinal only in some places, which the language's file lists.
    Rule("ordinal", r"{FIRST}(?=\d){MARKED_ORDINAL}", ordinal, r"\d[.°]"),
    Rule("ordinal", "{START}" + _ROMAN + "(?<ending>{ROMAN_ENDING}){END}", ordinal, _CLUE + r"[eè]"),
    Rule("ordinal", "{START}" + _ROMAN + "(?= {RANKED}{END})", ordinal, _CLUE + " {RANKED}"),
    Rule(
        "number", "(?=[IVXL])(?<={START}{NUMBERED_PART} )" + _ROMAN + "{END}(?![-'’])", roman, "{NUMBERED_PART} [IVXL]"
    ),
    Rule("number", "(?<roman>{ROMAN_ONE})", roman, "{NUMBERED_PART} I"),
    Rule(
        "ordinal",
        "(?=[IVX])(?<={START}{MONARCH} )" + _ROMAN + r"{END}(?!\.? (?!{STARTER}{END}){CAPITAL})",
        regnal,
        "{MONARCH} [IVX]",
    ),
)
