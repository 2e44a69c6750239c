"""Reduce a text to what a listener could tell apart."""

import re
import unicodedata
from collections.abc import Callable
from functools import cache

from voxkiln.eval.text.languages import family
from voxkiln.eval.text.numbers import spell_clock_times, spell_numbers
from voxkiln.runtime.extras import require_extra

# Raise it when a rule changes, so that reports say which rules they were scored by.
VERSION = 1
_KANA_BY_VOWEL = {
    "ア": "アァカガサザタダナハバパマヤャラワヮ",
    "イ": "イィキギシジチニヒビピミリ",
    "ウ": "ウゥクグスズツヌフブプムユュルヴ",
    "エ": "エェケゲセゼテデネヘベペメレ",
    "オ": "オォコゴソゾトドノホボポモヨョロ",
}
_VOWEL_OF = {kana: vowel for vowel, row in _KANA_BY_VOWEL.items() for kana in row}
_SAME_SOUND = str.maketrans("ヲヂヅヰヱ", "オジズイエ")
# OpenJTalk overflows a fixed buffer on long input.
_JAPANESE_PIECE = re.compile(r".{1,300}(?:[。、!?]|$)|.{300}", re.DOTALL)


def normalise(text: str, language: str) -> str:
    code = family(language)
    text = unicodedata.normalize("NFKC", text)
    if code == "en":
        # Whisper's normaliser drops whatever is in brackets, but a voice reads it out.
        return _english()(spell_clock_times(text.translate(str.maketrans("()[]<>’", "      '")))).strip()
    if code == "ja":
        return fold_kana(kana_reading(text))
    if code == "zh":
        # Whisper writes either script, and 两 and 二 are both the digit 2.
        return _letters(spell_numbers(_simplified()(text), code)).translate(str.maketrans("两〇", "二零"))
    return _letters(spell_numbers(text, code))


def kana_reading(text: str) -> str:
    require_extra("ja", "Scoring Japanese")
    import pyopenjtalk

    # OpenJTalk reads other symbols out by name, and complains of a piece with nothing to read.
    pieces = _JAPANESE_PIECE.findall("".join(c if c.isalnum() or c in "。、.,%" else "、" for c in text))
    return "".join(str(pyopenjtalk.g2p(piece.lstrip("、。"), kana=True)) for piece in pieces if _letters(piece))


def fold_kana(kana: str) -> str:
    """One spelling for each sound: トウキョウ, トーキョー and トオキョオ are the same."""
    folded = ""
    for letter in _letters(kana).replace(" ", "").translate(_SAME_SOUND):
        vowel = _VOWEL_OF.get(folded[-1:])
        lengthens = letter == "ー" or (vowel, letter) in (("オ", "ウ"), ("エ", "イ"))
        folded += vowel if vowel and lengthens else letter
    return folded


def _letters(text: str) -> str:
    """Letters, marks and digits. Whisper's basic normaliser would tear vowel signs off Indic letters."""
    categories = ((character, unicodedata.category(character)) for character in text.casefold())
    kept = (character if kind[0] in "LMN" else "" if kind == "Cf" else " " for character, kind in categories)
    return " ".join("".join(kept).split())


@cache
def _english() -> Callable[[str], str]:
    from whisper_normalizer.english import EnglishTextNormalizer

    normaliser: Callable[[str], str] = EnglishTextNormalizer()
    return normaliser


@cache
def _simplified() -> Callable[[str], str]:
    from opencc import OpenCC

    convert: Callable[[str], str] = OpenCC("t2s").convert
    return convert
