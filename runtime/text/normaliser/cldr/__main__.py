"""Write this folder's files again from the installed Babel, for each language in `../languages/`."""

import json
import re
from pathlib import Path
from typing import Any

from babel import Locale

from voxkiln.runtime.text.normaliser.symbols import CURRENCIES, UNITS

FOLDER = Path(__file__).parent
LOCALES = [*sorted(file.stem for file in FOLDER.with_name("languages").glob("*.toml")), "pt_PT"]
_CATEGORIES = ("one", "few", "many", "other")


def extract(name: str) -> dict[str, Any]:
    locale = Locale.parse(name)
    # Babel's public functions format a whole phrase, and do not give its parts.
    data = locale._data
    units = {key.partition("-")[2]: patterns for key, patterns in data["unit_patterns"].items()}
    units = {unit: units[unit] for unit in sorted(set(UNITS.values()))}
    return {
        "decimal": data["number_symbols"]["latn"]["decimal"],
        "and": _bare(locale.list_patterns["standard"]["2"]),
        "date": _date_template(locale.date_formats["long"].pattern),
        "months": [[locale.months["format"][width][n] for width in ("wide", "abbreviated")] for n in range(1, 13)],
        "weekdays": [[locale.days["format"][width][n] for width in ("wide", "abbreviated")] for n in range(7)],
        "per": _bare(data["compound_unit_patterns"]["per"]["long"]["compound"]),
        "units": {unit: _unit(patterns) for unit, patterns in units.items() if "long" in patterns},
        "currencies": {code: _currency(locale, code) for code in sorted(set(CURRENCIES.values()))},
        "scales": _scales(locale),
    }


def as_text(words: dict[str, Any]) -> str:
    """JSON with one unit or currency on each line."""

    def lines(value: Any) -> str:
        if not isinstance(value, dict):
            return json.dumps(value, ensure_ascii=False)
        entries = (f'  "{key}": {json.dumps(entry, ensure_ascii=False)}' for key, entry in value.items())
        return "{\n" + ",\n".join(entries) + "\n }"

    return "{\n" + ",\n".join(f' "{key}": {lines(value)}' for key, value in words.items()) + "\n}\n"


def _bare(pattern: str) -> str:
    return " ".join(re.sub(r"\{\d\}|^0+|'", "", pattern).split())


def _date_template(pattern: str) -> str:
    """The long pattern, such as `d 'de' MMMM 'de' y`, with the year in square brackets since it may be absent."""
    fields = {"d": "{day}", "MMMM": "{month}", "y": "{year}"}
    template = re.sub(r"\b(?:d|MMMM|y)\b", lambda field: fields[field[0]], _bare(pattern).replace("d.", "d"))
    return re.sub(r"[^}]*\{year\}.*", r"[\g<0>]", template)


def _unit(patterns: Any) -> dict[str, str]:
    forms = {key: _bare(patterns["long"][key]) for key in (*_CATEGORIES, "per") if key in patterns["long"]}
    return forms | {"symbol": _bare(patterns.get("short", {}).get("other", ""))}


def _currency(locale: Locale, code: str) -> dict[str, str]:
    plurals = locale._data["currency_names_plural"].get(code, {})
    forms = {"other": locale.currencies[code]} | {key: plurals[key] for key in _CATEGORIES if key in plurals}
    return {key: _bare(name) for key, name in forms.items()}


def _scales(locale: Locale) -> dict[str, dict[str, str]]:
    """The words for a thousand, a million and so on, by their number of zeros."""
    long, short, scales = locale.compact_decimal_formats["long"], locale.compact_decimal_formats["short"], {}
    for size, format in long["other"].items():
        if not format.pattern.startswith("00"):
            forms = {key: _bare(long[key][size].pattern) for key in _CATEGORIES if size in long.get(key, ())}
            symbol = short["other"][size].pattern
            scales[str(len(size) - 1)] = forms | {"symbol": "" if symbol.startswith("00") else _bare(symbol)}
    return dict(sorted(scales.items(), key=lambda scale: int(scale[0])))


if __name__ == "__main__":
    for locale_name in LOCALES:
        (FOLDER / f"{locale_name}.json").write_text(as_text(extract(locale_name)), "utf-8", newline="\n")
