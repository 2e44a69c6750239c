"""Apply the rules in `rules/`, which a bundle's web page applies too. `rules/any.toml` gives their form."""

import re
import tomllib
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict

from voxkiln.runtime.text.language_codes import without_region

if TYPE_CHECKING:
    from unicode_rbnf import RbnfEngine

_FOLDER = Path(__file__).with_name("rules")
_MACRO = re.compile(r"<([a-z_]+)>")
_FIELD = re.compile(r"\{(\d+)(?:\|([a-z_]+)(?:\|(\d+))?)?\}")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,])\d{3}(?:\1\d{3})*(?![\d])")
# Longer runs are codes, which are read digit by digit.
LONGEST_NUMBER = 15


class RuleSet(TypedDict):
    # Each rule is a pattern and the words to say for a match.
    rules: list[tuple[str, str]]
    tables: dict[str, dict[str, str]]


@cache
def rule_set(language: str | None, spells_numbers: bool = False) -> RuleSet:
    base_code = without_region(language or "")
    own = _read("en") if base_code == "en" else _read("others").get(base_code, {})
    shared = _read("any")
    tables, macros = own.get("tables", {}), shared["macros"] | own.get("macros", {})
    for name, table in tables.items():
        # JavaScript refuses most needless escapes.
        keys = (re.sub(r"[$^.*+?(){}\[\]|\\]", r"\\\g<0>", key) for key in sorted(table, key=len, reverse=True))
        macros[name] = f"(?:{'|'.join(keys)})"
    listed = [*own.get("regions", {}).get(language, ()), *own.get("rules", ())]
    listed += own.get("spelling", ()) if spells_numbers else ()
    listed += () if base_code == "en" else shared["rules"]
    rules = []
    for pattern, words in listed:
        # A shared rule is for the languages that have its tables.
        if set(_MACRO.findall(pattern)) <= macros.keys():
            rules.append((_MACRO.sub(lambda name: macros[name[1]], pattern), words))
    return RuleSet(rules=rules, tables=tables)


def written_out(text: str, language: str | None, spells_numbers: bool) -> str:
    base_code, rules = without_region(language or ""), rule_set(language, spells_numbers)
    for pattern, words in rules["rules"]:
        text = re.sub(pattern, partial(_said, words, rules["tables"], base_code), text)
    if spells_numbers and _NUMBER.search(text) and _engine(base_code):
        text = _NUMBER.sub(lambda number: _apart(number, cardinal(number[0], base_code)), text)
    return text


def cardinal(number: str, base_code: str) -> str:
    if grouped := _GROUPED.match(number):
        # English has 1.000 as a decimal, and German as a thousand.
        in_groups = grouped[1] == "," if base_code == "en" else True
        number = grouped[0].replace(grouped[1], "") + number[grouped.end() :] if in_groups else number
    whole, *fractions = re.split("[.,]", number)
    is_code = len(whole) > LONGEST_NUMBER or (len(whole) > 2 and int(whole[0]) == 0)
    words = [_digits(whole, base_code) if is_code else _spelt(int(whole), base_code)]
    return f" {_point(base_code)} ".join(words + [_digits(fraction, base_code) for fraction in fractions])


def ordinal(number: str, base_code: str) -> str:
    return _spelt(int(number.replace(",", "")), base_code, "spellout-ordinal")


def _digits(number: str, base_code: str) -> str:
    return " ".join(_spelt(int(digit), base_code) for digit in number)


def _said(words: str, tables: dict[str, dict[str, str]], base_code: str, match: re.Match[str]) -> str:
    def field(parts: re.Match[str]) -> str:
        value, how = match[int(parts[1])] or "", parts[2]
        if not (value and how):
            return value
        if how == "signs":
            return "".join(tables["sign"].get(character, character) for character in value)
        if how in tables:
            forms = tables[how][value].split("|")
            return forms[0 if parts[3] and match[int(parts[3])] in (None, "1", "01") else -1]
        return {"cardinal": cardinal, "ordinal": ordinal, "digits": _digits}[how](value, base_code)

    return _FIELD.sub(field, words)


def _apart(match: re.Match[str], words: str) -> str:
    before, after = match.string[match.start() - 1 : match.start()], match.string[match.end() : match.end() + 1]
    return f"{' ' * before.isalpha()}{words}{' ' * after.isalpha()}"


@cache
def _read(name: str) -> dict[str, Any]:
    return tomllib.loads((_FOLDER / f"{name}.toml").read_text("utf-8"))


@cache
def _engine(base_code: str) -> "RbnfEngine | None":
    from unicode_rbnf import RbnfEngine

    return RbnfEngine.for_language(base_code) if base_code in RbnfEngine.get_supported_languages() else None


def _spelt(number: int | str, base_code: str, rules: str | None = None) -> str:
    engine = _engine(base_code)
    assert engine is not None
    try:
        return str(engine.format_number(number, ruleset_names=[rules] if rules else None).text).replace("\xad", "")
    except Exception:  # CLDR's rules have gaps, such as fractions in some languages.
        return str(number)


@cache
def _point(base_code: str) -> str:
    """The word for the decimal point. CLDR has it only inside a spelt number."""
    return " ".join(_spelt("5.5", base_code).split()[1:-1]) or ","
