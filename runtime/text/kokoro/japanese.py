"""Japanese: MeCab with UniDic finds the words and their readings."""

import re
import threading
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import fugashi
import unidic_lite

from voxkiln.runtime.text.kokoro.alphabetic import latin_as_english
from voxkiln.runtime.text.kokoro.kana import SOUNDS, number_in_kana, sounds_of
from voxkiln.runtime.text.kokoro.misaki_lexicon import package_file

DICTIONARY = Path(unidic_lite.DICDIR)
# A tagger's results point into memory that its next call overwrites.
_LOCK = threading.Lock()
# UniDic's character classes for hiragana and katakana.
_KANA_CLASSES = (6, 7)
LONGEST_PHRASE = 16
_NUMBER = re.compile(r"(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?")
# Kana beside a space, as the normaliser writes a number. With no particle or long う in it, it is said as it is spelt.
_KANA = "(?:(?![はへう])[ぁ-ゖァ-ヶー])+"
_KANA_WORD = re.compile(f"((?<= ){_KANA}(?![^ 、。!?」])|(?<![^、。!?「]){_KANA}(?= ))")
_OPENING, _CLOSING = ("「", "『", "«", "(", "["), ("」", "』", "»", *"]).,?!:")
# The Japanese voices learnt without brackets, which misaki turns into marks that are not in the vocabulary.
_BRACKETS = str.maketrans("()", "«»")
# A glottal stop joins the words on either side of it, unless punctuation lies between.
_GAP_AT_GLOTTAL_STOP = re.compile(r'(?<![!",.:;?)—…”]) (?=ʔ)|(?<=ʔ) (?!["(“])')


@dataclass(frozen=True)
class _Word:
    written: str
    reading: str
    # False for what neither the dictionary nor the syllabary can read.
    known: bool


@cache
def phrases() -> frozenset[str]:
    """Inflected forms and compounds that the voices learnt as one word. The makers' package holds the list."""
    return frozenset(package_file("misaki/data/ja_words.txt").read_text("utf-8").split())


def phonemes(text: str) -> str:
    text = unicodedata.normalize("NFKC", re.sub(r"[〜～](?=\d)", "から", text))
    words: list[_Word] = []
    spoken = ""
    for index, part in enumerate(_KANA_WORD.split(text)):
        in_kana = _NUMBER.sub(lambda number: f" {number_in_kana(number.group())}", part)
        words += [_Word(part, part, known=True)] if index % 2 else _grouped(_words(in_kana))
    for word in words:
        sounds = _sounds(word)
        if word.written in _OPENING or sounds in _OPENING:
            spoken += f" {sounds}"
        elif word.written in _CLOSING or sounds in _CLOSING:
            spoken = f"{spoken.rstrip()}{sounds} "
        else:
            spoken += f"{sounds} "
    return _GAP_AT_GLOTTAL_STOP.sub("", " ".join(spoken.split())).translate(_BRACKETS)


def written_words(text: str) -> list[str]:
    return [word.written for word in _grouped(_words(text)) if word.written in text]


@cache
def _tagger() -> fugashi.Tagger:
    # The dictionary is named, or an installed full UniDic would be preferred, and would read some words differently.
    return fugashi.Tagger(f'-r "{(DICTIONARY / "mecabrc").as_posix()}" -d "{DICTIONARY.as_posix()}"')


def _words(text: str) -> list[_Word]:
    with _LOCK:
        return [
            _Word(
                node.surface,
                node.feature.pron or node.feature.kana or node.surface,
                not node.is_unk or node.char_type in _KANA_CLASSES,
            )
            for node in _tagger()(text.replace("\x00", " ").encode(errors="replace").decode())
        ]


def _grouped(words: list[_Word]) -> Iterator[_Word]:
    """Join the longest run of words that spells a listed phrase."""
    start = 0
    while start < len(words):
        runs = (words[start : start + length] for length in range(LONGEST_PHRASE, 1, -1))
        run = next(filter(_is_phrase, runs), words[start : start + 1])
        yield _Word("".join(word.written for word in run), "".join(word.reading for word in run), run[0].known)
        start += len(run)


def _is_phrase(run: list[_Word]) -> bool:
    return "".join(word.written for word in run) in phrases() and len({word.known for word in run}) == 1


def _sounds(word: _Word) -> str:
    if word.written.isascii():
        return latin_as_english(word.written)
    if word.known and word.reading != "*":
        return sounds_of(word.reading)
    return "".join(SOUNDS.get(character, character) for character in word.written)
