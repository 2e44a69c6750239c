"""Expand abbreviations before scoring. eSpeak and CLDR know too few, so a file lists the common ones."""

from functools import cache
from importlib import resources


def written_out(text: str, other: str, code: str) -> str:
    """Expand each abbreviation in `text` to the words that `other` has for it. Both texts are normalised."""
    text, other = f" {text} ", f" {other} "
    for short, full in _table().get(code, ()):
        if f" {short} " not in other and f" {full} " in other:
            text = text.replace(f" {short} ", f" {full} ")
    return text.strip()


@cache
def _table() -> dict[str, list[tuple[str, str]]]:
    """A line is a language, then `abbreviation=reading/reading` entries. A space stands where a dot was."""
    table = {}
    for line in (resources.files(__package__) / "abbreviations.txt").read_text("utf-8").casefold().splitlines():
        code, _, entries = line.partition(": ")
        pairs = (entry.split("=") for entry in entries.split(", "))
        table[code] = [(short, full) for short, readings in pairs for full in readings.split("/")]
    return table
