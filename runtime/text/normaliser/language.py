"""What the normaliser knows of one language: its file in `languages/`, and its words from CLDR.

`languages/README.md` describes the files. A language without one gets the few rules that need no words of its own.
"""

import json
import re
import tomllib
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any

from voxkiln.runtime.text.language_codes import normal_code
from voxkiln.runtime.text.normaliser import spelling, symbols

# A noun's form for each plural category. It always has "other".
Forms = dict[str, str]
_FOLDER = Path(__file__).parent
_OPTIONAL = re.compile(r"\[([^\]]*)\]")
_FIELD = re.compile(r"\{(\w+)\}")
# The regions in which a language's file, or CLDR's numbers, differ.
_REGIONS = ("us", "gb", "419", "mx", "pt", "be", "ch")
_RULE_SETS = {"cardinal": "numbering", "year": "numbering-year"}


def filled(template: str, **fields: str) -> str:
    """A part in square brackets is left out if one of its fields is empty."""
    template = _OPTIONAL.sub(lambda part: part[1] if all(map(fields.get, _FIELD.findall(part[1]))) else "", template)
    return template.format(**fields)


class Language:
    def __init__(self, code: str, spells_numbers: bool) -> None:
        self.base_code, _, region = code.partition("-")
        self.locale = f"{self.base_code}_{region.upper()}" if region else self.base_code
        self.spells_numbers = spells_numbers
        file = _FOLDER / "languages" / f"{self.base_code}.toml"
        self.has_file = file.is_file()
        own = tomllib.loads(file.read_text("utf-8")) if self.has_file else {}
        regional = own.get("regions", {}).get(region, {})
        self._own: dict[str, Any] = own | {name: own.get(name, {}) | part for name, part in regional.items()}
        self.patterns: dict[str, str | list[str]] = self._own.get("patterns", {})
        self.tables: dict[str, dict[str, str]] = self._own.get("tables", {})
        self.rule_sets: dict[str, str] = _RULE_SETS | self._own.get("rule_sets", {})
        self.agreement: list[dict[str, str]] = self._own.get("agreement", [])

    @cached_property
    def _cldr(self) -> dict[str, Any]:
        if not self.has_file:
            return {}
        name = self.locale if f"{self.locale}.json" in _cldr_files() else self.base_code
        return dict(json.loads((_FOLDER / "cldr" / f"{name}.json").read_text("utf-8")))

    @cached_property
    def words(self) -> dict[str, str]:
        """Single words and templates, by their names."""
        shared = {key: self._cldr[key] for key in ("and", "date", "decimal", "per") if self._cldr}
        return shared | dict(self._own.get("words", {}))

    @cached_property
    def minus(self) -> str | None:
        for rule_set in ("numbering", "cardinal", "cardinal-masculine", "cardinal-sinokorean"):
            negative, one = (spelling.spelt(number, self.locale, rule_set) for number in (-1, 1))
            if negative and one and (word := negative.replace(one, "").strip("- ")):
                return word
        return None

    @cached_property
    def point(self) -> str:
        # CLDR has this word only inside a spelt number, and only for some languages.
        around = () if "point" in self.words else (spelling.spelt("5.5", self.locale, "numbering") or "").split()
        return self.words.get("point") or " ".join(around[1:-1]) or ","

    @cached_property
    def months(self) -> list[str]:
        return [name for name, _ in self._cldr.get("months", ())]

    @cached_property
    def short_months(self) -> dict[str, str]:
        return _abbreviations(self._cldr.get("months", ())) | self.tables.get("short_month", {})

    @cached_property
    def short_weekdays(self) -> dict[str, str]:
        return _abbreviations(self._cldr.get("weekdays", ())) | self.tables.get("short_weekday", {})

    @cached_property
    def weekdays(self) -> list[str]:
        return [name for name, _ in self._cldr.get("weekdays", ())]

    @cached_property
    def units(self) -> dict[str, Forms]:
        """By their symbols."""
        named: dict[str, Forms] = self._cldr.get("units", {})
        names = {forms["symbol"].rstrip("."): name for name, forms in named.items()}
        # A language's own symbols of one letter are mostly words too, so its file lists those that are safe.
        names = symbols.UNITS | {symbol: name for symbol, name in names.items() if len(symbol) > 1}
        listed = (names | self.tables.get("unit", {})).items() if named else ()
        return {symbol: named.get(name) or _forms(name) for symbol, name in listed}

    @cached_property
    def divisors(self) -> dict[str, str]:
        """What is said for a slash and each of these, as "per month" for `/mo`."""
        per = self.words.get("per", "")

        def phrase(forms: Forms) -> str:
            own = forms.get("per", "/")
            return f"{per} {forms.get('one', forms['other'])}" if "/" in own else own

        names = {forms["one"]: forms for forms in self.units.values() if "one" in forms}
        nouns = {noun: f"{per} {noun}" for noun in self.words.get("per_nouns", "").split()}
        return {typed: phrase(forms) for typed, forms in (names | self.units).items()} | nouns

    @cached_property
    def currencies(self) -> dict[str, Forms]:
        """By their symbols. The key `code` has the ISO code."""
        if not self._cldr:
            return {symbol: {"other": symbol, "code": ""} for symbol in "$£€¥₹"}
        found, own = {}, self.tables.get("currency", {})
        for symbol, code in (symbols.CURRENCIES | own).items():
            forms = self._cldr["currencies"][code]
            # For $ people say "dollars", and for US$ or USD they say "US dollars".
            if len(symbol) == 1 or symbol in ("R$", "r$", "zł", *own):
                forms = {key: re.sub(str(self.patterns["nationality"]), "", name) for key, name in forms.items()}
            found[symbol] = {key: self._common_noun(name) for key, name in forms.items()} | {"code": code}
        return found

    @cached_property
    def cents(self) -> dict[str, Forms]:
        """The hundredth part of a currency, by the ISO code. CLDR does not have these."""
        return {code: _forms(name) for codes, name in self.tables.get("cent", {}).items() for code in codes.split()}

    @cached_property
    def scales(self) -> dict[str, Forms]:
        """The words for a thousand, a million and so on, by each way of typing them. The key `zeros` has their size."""
        sized = {zeros: forms | {"zeros": zeros} for zeros, forms in self._cldr.get("scales", {}).items()}
        found = {typed.rstrip("."): forms for forms in sized.values() for key, typed in forms.items() if key != "zeros"}
        for typed, name in self.tables.get("scale", {}).items():
            found[typed] = sized.get(name) or _forms(name) | {"zeros": "0"}
        words = {typed: forms for typed, forms in found.items() if len(typed) > 1}
        cased = {each: forms for typed, forms in words.items() for each in (typed.lower(), typed.capitalize())}
        return cased | {typed: forms for typed, forms in found.items() if typed}

    def spell(self, number: int | str, form: str = "cardinal") -> str:
        """A whole number. `form` is a key of `rule_sets`, or CLDR's own name for a rule set."""
        rule_set = self.rule_sets.get(form, form)
        words = spelling.spelt(int(number), self.locale, rule_set)
        return words or spelling.spelt(int(number), self.locale, "numbering") or str(number)

    def digits(self, number: str) -> str:
        return " ".join(self.spell(digit) for digit in number if digit.isdecimal())

    def value(self, typed: str) -> str:
        """A number as it is typed in this language, in the form `1234.50`."""
        marks = {",": ". ’", ".": ", ’"}.get(self.words.get("decimal", ""), "., ’")
        if grouped := re.match(rf"[1-9]\d{{0,2}}([{marks}])(?:\d{{2,3}}\1)*\d{{3}}(?!\d)", typed):
            typed = grouped[0].replace(grouped[1], "") + typed[grouped.end() :]
        return typed.replace(",", ".")

    def number(self, typed: str, noun: str = "") -> str:
        """A number in words, in the gender of the `noun` that it counts."""
        if not (self.has_file or self.spells_numbers):
            return typed
        whole, *fractions = self.value(typed).split(".")
        if len(whole) > spelling.LONGEST_NUMBER or (len(whole) > 2 and whole[0] == "0"):
            words = self.digits(whole)
        else:
            words = self.spell(whole, "cardinal" if fractions else self._gender(noun)) if whole else ""
        return f" {self.point} ".join([words, *map(self._decimals, fractions)]).strip()

    def noun(self, forms: Forms, typed: str) -> str:
        """The form that follows this number."""
        return forms.get(spelling.plural_category(f"0{self.value(typed)}", self.locale), forms["other"])

    def counted(self, typed: str, forms: Forms, scale: Forms | None = None) -> str:
        """As in "two million dollars"."""
        singular, value = forms.get("one", forms["other"]), self.value(typed)
        if scale:
            amount, is_large = self.counted(typed, scale), int(scale["zeros"]) >= 6
        else:
            amount, is_large = self.number(typed, singular), bool(re.fullmatch(r"[1-9]\d*0{6}", value))
        noun = forms.get("many", forms["other"]) if scale else self.noun(forms, typed)
        if is_large and "elided_of" in self.words and noun[0] in "aeéiouh":
            return f"{amount} {self.words['elided_of']}{noun}"
        return " ".join(filter(None, (amount, self.words.get("of") if is_large else "", noun)))

    def _gender(self, noun: str) -> str:
        if not noun or "feminine" not in self.patterns or noun == self.words.get("genderless"):
            return "cardinal"
        is_feminine = re.search(str(self.patterns["feminine"]), noun.split()[0])
        return "cardinal-feminine" if is_feminine else "cardinal-masculine"

    def _decimals(self, digits: str) -> str:
        as_number = "whole_decimals" in self.patterns and re.fullmatch(str(self.patterns["whole_decimals"]), digits)
        return self.spell(digits) if as_number else self.digits(digits)

    def _common_noun(self, name: str) -> str:
        """CLDR capitalises the Portuguese names of currencies, as for a menu."""
        return name[0].lower() + name[1:] if self.base_code == "pt" else name


@cache
def _cldr_files() -> frozenset[str]:
    return frozenset(file.name for file in (_FOLDER / "cldr").iterdir())


def _forms(names: str) -> Forms:
    """`names` is "other", "one|other" or "one|few|many"."""
    one, *rest = names.split("|")
    slavic = {"few": rest[0], "many": rest[1]} if len(rest) > 1 else {}
    return {"one": one, "other": (*rest, one)[0]} | slavic


def _abbreviations(names: list[list[str]]) -> dict[str, str]:
    return {short.rstrip(".॰"): name for name, short in names if short != name}


def language_for(code: str | None, spells_numbers: bool = False) -> Language:
    """The code becomes part of a file's name, and a text can ask for many, so only what matters of it is kept."""
    base_code, region, *_ = [*normal_code(code or "").split("-"), ""]
    base_code = base_code if re.fullmatch("[a-z]{2,3}", base_code) else ""
    return _language(f"{base_code}-{region}" if region in _REGIONS else base_code, spells_numbers)


@lru_cache(maxsize=128)
def _language(code: str, spells_numbers: bool) -> Language:
    return Language(code, spells_numbers)
