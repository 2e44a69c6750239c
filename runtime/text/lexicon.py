"""A user's own readings of words and phrases: one a line, as the word, a tab, and a respelling or /phonemes/."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

from voxkiln.runtime.errors import InputError
from voxkiln.runtime.text import inline
from voxkiln.runtime.text.files import read_lines

LARGEST_BYTES, LONGEST_WORD, LONGEST_READING = 20_000_000, 100, 400
# A token is a word, one character of a script without spaces, or one mark. The web page uses this pattern too.
_UNSPACED = "".join(rf"\p{{Script={name}}}" for name in ("Han", "Hiragana", "Katakana", "Thai", "Lao", "Khmer"))
TOKEN = rf"(?:(?![{_UNSPACED}])[\p{{L}}\p{{M}}\p{{N}}])+(?:['’]t\b|(?<=\d)(?:[.,]\d+)+)?|['’](?:s|d|m|ll|re|ve)\b|\S"
_PHONEMES = re.compile(r"/([^/\[\]]+)/")
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')


@dataclass(frozen=True)
class LexiconEntry:
    word: str
    # A respelling, or phonemes in their inline form, [[kˈɪln]].
    reading: str
    place: str


class Lexicon:
    def __init__(self, entries: Iterable[LexiconEntry]) -> None:
        """A later entry replaces an earlier one."""
        self.entries = {_key(entry.word): entry for entry in entries}
        self._starts = {key[:length] for key in self.entries for length in range(1, len(key) + 1)}

    @classmethod
    def read(cls, path: Path) -> Self:
        if not path.is_file():
            raise InputError(f"The lexicon {path} is not a file. Check the path.")
        found: dict[tuple[str, ...], LexiconEntry] = {}
        for number, line in read_lines(path, strip=False, most_bytes=LARGEST_BYTES):
            if line.startswith("# ") and "\t" not in line.strip():
                continue
            if cells := [_unquoted(cell) for cell in line.split("\t") if cell.strip()]:
                entry = _entry(cells, f"{path}, line {number}")
                if (first := found.setdefault(_key(entry.word), entry)).reading != entry.reading:
                    raise InputError(
                        f"{entry.place}: {entry.word} has another reading in {first.place.rpartition(', ')[2]}, "
                        "and case does not count. Keep one."
                    )
        return cls(found.values())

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

    def applied(self, text: str) -> str:
        """The text with each listed word or phrase replaced by its reading. The longest match wins."""
        tokens = list(_token().finditer(text))
        keys = [_folded(token[0]) for token in tokens]
        parts, done, index = [], 0, 0
        while index < len(tokens):
            end, longest = index + 1, None
            while end <= len(keys) and (key := tuple(keys[index:end])) in self._starts:
                if key in self.entries and "\n" not in text[tokens[index].start() : tokens[end - 1].end()]:
                    longest = end
                end += 1
            if longest:
                parts += [text[done : tokens[index].start()], self.entries[tuple(keys[index:longest])].reading]
                done, index = tokens[longest - 1].end(), longest
            else:
                index += 1
        return "".join([*parts, text[done:]])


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


def _key(word: str) -> tuple[str, ...]:
    return tuple(map(_folded, _token().findall(word)))


def _folded(token: str) -> str:
    return token.lower().replace("’", "'")


@cache
def _token() -> Any:
    # The standard `re` module takes the vowel signs of Indic scripts for punctuation.
    import regex

    return regex.compile(TOKEN, regex.IGNORECASE)
