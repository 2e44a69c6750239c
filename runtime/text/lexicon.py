"""A user's own readings of words and phrases: one a line, as the word, a tab, and a respelling or /phonemes/."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Self

from voxkiln.runtime.errors import InputError
from voxkiln.runtime.text import inline
from voxkiln.runtime.text.files import read_lines
from voxkiln.runtime.text.traced import Edit

LARGEST_BYTES, LONGEST_WORD, LONGEST_READING = 20_000_000, 100, 400
# A token is a word, one character of a script without spaces, or one mark. The web page uses this pattern too.
_UNSPACED = "".join(rf"\p{{Script={name}}}" for name in ("Han", "Hiragana", "Katakana", "Thai", "Lao", "Khmer"))
TOKEN = rf"(?:(?![{_UNSPACED}])[\p{{L}}\p{{M}}\p{{N}}])+(?:['’]t\b|(?<=\d)(?:[.,]\d+)+)?|['’](?:s|d|m|ll|re|ve)\b|\S"
# In capitals these are abbreviations, whose readings would ruin the everyday words.
_ALSO_WORDS = ("AM", "AS", "AT", "DO", "IN", "IS", "IT", "ME", "NO", "OR", "SO", "UP", "US", "WHO")
_PHONEMES = re.compile(r"/([^/\[\]]+)/")
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')


@dataclass(frozen=True)
class LexiconEntry:
    word: str
    # A respelling, or phonemes in their inline form, [[kˈɪln]].
    reading: str
    place: str
    # Whether it matches only in the case in which it is written.
    is_cased: bool = False


class Lexicon:
    def __init__(self, entries: Iterable[LexiconEntry]) -> None:
        """A later entry replaces an earlier one."""
        self.entries = {_key(entry.word, entry.is_cased): entry for entry in entries}
        keys = [_key(entry.word) for entry in self.entries.values()]
        self._starts = {key[:length] for key in keys for length in range(1, len(key) + 1)}
        # The word before each stop inside a phrase, such as "Yahoo!" in "Yahoo! Finance".
        self._inner_stops = {key[at - 1 : at + 1] for key in keys for at in range(1, len(key) - 1) if key[at] in ".!?"}

    @classmethod
    def read(cls, path: Path) -> Self:
        if not path.is_file():
            raise InputError(f"The lexicon {path} is not a file. Check the path.")
        # For each word, its entries by the case in which they are written.
        found: dict[tuple[str, ...], dict[tuple[str, ...], LexiconEntry]] = {}
        for number, line in read_lines(path, strip=False, most_bytes=LARGEST_BYTES):
            if line.startswith("# ") and "\t" not in line.strip():
                continue
            if cells := [_unquoted(cell) for cell in line.split("\t") if cell.strip()]:
                entry = _entry(cells, f"{path}, line {number}")
                first = found.setdefault(_key(entry.word), {}).setdefault(_key(entry.word, True), entry)
                if first.reading != entry.reading:
                    other = first.place.rpartition(", ")[2]
                    raise InputError(f"{entry.place}: {entry.word} has another reading in {other}. Keep one.")
        return cls(entry for cases in found.values() for entry in _told_apart(list(cases.values())))

    def __bool__(self) -> bool:
        return bool(self.entries)

    def as_text(self) -> str:
        def field(text: str) -> str:
            return '"{}"'.format(text.replace('"', '""')) if text.startswith('"') else text

        return "".join(
            f"{field(e.word)}\t{f'/{p[1]}/' if (p := inline.PHONEMES.fullmatch(e.reading)) else field(e.reading)}\n"
            for e in self.entries.values()
        )

    def check(self, model_symbols: Callable[[str], str]) -> None:
        """`model_symbols` refuses phonemes that a voice cannot take."""
        for entry in self.entries.values():
            for phonemes in inline.PHONEMES.findall(entry.reading):
                try:
                    model_symbols(phonemes)
                except InputError as error:
                    raise InputError(f"{entry.place}: {error}") from None

    def edits(self, text: str) -> Iterator[Edit]:
        """Each listed word or phrase of a paragraph, with its reading. The longest match wins."""
        tokens = list(_token().finditer(text))
        typed = tuple(token[0].replace("’", "'") for token in tokens)
        folded, index = tuple(map(str.lower, typed)), 0
        while index < len(tokens):
            end, longest = index + 1, None
            while end <= len(tokens) and folded[index:end] in self._starts:
                if entry := self.entries.get(typed[index:end]) or self.entries.get(folded[index:end]):
                    longest = end, entry.reading
                end += 1
            if longest:
                yield Edit(tokens[index].start(), tokens[longest[0] - 1].end(), longest[1], "lexicon")
            index = longest[0] if longest else index + 1

    def may_continue(self, text: str) -> bool:
        """Whether the stop that ends this text may be inside one of the phrases."""
        return bool(self._inner_stops) and _key(text)[-2:] in self._inner_stops


def _told_apart(cases: list[LexiconEntry]) -> list[LexiconEntry]:
    """The entries for one word. They match in any case, unless their readings differ by case."""
    if len({entry.reading for entry in cases}) == 1:
        everyday = [entry for entry in cases if entry.word not in _ALSO_WORDS]
        return everyday[:1] or [replace(cases[0], is_cased=True)]
    return [replace(entry, is_cased=entry.word != entry.word.lower()) for entry in cases]


def _entry(cells: list[str], place: str) -> LexiconEntry:
    if len(cells) != 2:
        problem = "has no tab before a reading" if len(cells) == 1 else f"has {len(cells)} columns"
        raise InputError(f"{place} {problem}. Write the word, one tab, and then a respelling or /phonemes/.")
    word, reading = cells
    if not word or len(word) > LONGEST_WORD or not 0 < len(reading) <= LONGEST_READING:
        raise InputError(f"{place}: a word has 1 to {LONGEST_WORD} characters, and a reading 1 to {LONGEST_READING}.")
    if phonemes := _PHONEMES.fullmatch(reading):
        reading = f"[[{phonemes[1].strip()}]]"
    if reading.startswith("/") or reading.endswith("/") or (phonemes and not inline.PHONEMES.fullmatch(reading)):
        raise InputError(f"{place}: phonemes go between two slashes, as in /kˈɪln/.")
    return LexiconEntry(word, reading, place)


def _unquoted(cell: str) -> str:
    """A spreadsheet puts quotation marks around some cells."""
    cell = " ".join(unicodedata.normalize("NFC", cell).split())
    return quoted[1].replace('""', '"').strip() if (quoted := _QUOTED.fullmatch(cell)) else cell


def _key(word: str, is_cased: bool = False) -> tuple[str, ...]:
    tokens = (token.replace("’", "'") for token in _token().findall(word))
    return tuple(tokens if is_cased else map(str.lower, tokens))


@cache
def _token() -> Any:
    # The standard `re` module takes the vowel signs of Indic scripts for punctuation.
    import regex

    return regex.compile(TOKEN, regex.IGNORECASE)
