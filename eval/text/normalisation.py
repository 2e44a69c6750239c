"""Normalise a text for scoring, so that spellings which sound the same compare as equal."""

import re
import unicodedata
from collections.abc import Callable
from functools import cache

from voxkiln.eval.text.abbreviations import written_out
from voxkiln.eval.text.languages import base_language
from voxkiln.eval.text.numbers import spell_as_in, spell_clock_times, spell_numbers
from voxkiln.runtime.extras import require_extra

# Raise it when a rule changes, so that reports say which rules they were scored by.
VERSION = 2

_OPTIONAL_MARKS = re.compile(
    # Hebrew points and Arabic vowel marks, and the stroke that stretches a word.
    "[\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\u0610-\u061a\u064b-\u0652\u0656-\u065f\u0670\u06d6-\u06ed\u0640]"
    # Stress over a Cyrillic letter.
    "|(?<=[\u0400-\u04ff])[\u0300\u0301]"
    # The nukta of borrowed sounds. Under ड and ढ, and their Bengali forms, it makes another word.
    "|(?<![डढ])\u093c|(?<![ডঢয])\u09bc"
)
# Two ways to write a nasal vowel, and an alef that is not said.
_SAME_LETTERS = str.maketrans("\u0901ٱ", "\u0902ا")
_TURKIC, _PERSIAN = str.maketrans("İI", "iı"), str.maketrans("يك", "یک")
_SAME_IN = {
    **dict.fromkeys(("tr", "az"), _TURKIC),
    **dict.fromkeys(("fa", "ur", "ps"), _PERSIAN),
    "ru": str.maketrans("ёЁѐѝ", "еЕеи"),
    "ro": str.maketrans("şţŞŢ", "șțȘȚ"),
    "ar": str.maketrans("أإ", "اا"),
}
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


def normalise_pair(meant: str, heard: str, language: str) -> tuple[str, str]:
    """A number or an abbreviation can be read in several ways, so each takes the reading that the other text has."""
    code = base_language(language)
    if code in ("en", "ja", "zh", "ko"):
        return normalise(meant, language), normalise(heard, language)
    meant, heard = (_plain(text, code) for text in (meant, heard))
    meant, heard = (
        _letters(
            spell_numbers(spell_as_in(text, _letters(other), code, lambda words: _letters(_plain(words, code))), code)
        )
        for text, other in ((meant, heard), (heard, meant))
    )
    meant, heard = _plain(meant, code), _plain(heard, code)
    return written_out(meant, heard, code), written_out(heard, meant, code)


def normalise(text: str, language: str) -> str:
    code = base_language(language)
    text = _plain(text, code)
    if code == "en":
        # Whisper's normaliser drops whatever is in brackets, but a voice reads it out.
        return _english()(spell_clock_times(text.translate(str.maketrans("()[]<>’", "      '")))).strip()
    if code == "ja":
        return fold_kana(kana_reading(text))
    if code == "zh":
        # Whisper writes either script, and 两 and 二 are both the digit 2.
        return _letters(spell_numbers(_simplified()(text), code)).translate(str.maketrans("两〇", "二零"))
    return _letters(_plain(spell_numbers(text, code), code))


def _plain(text: str, code: str) -> str:
    """Remove the marks that writers may leave out, and unify letters that have two forms."""
    text = _OPTIONAL_MARKS.sub("", unicodedata.normalize("NFKC", text))
    return text.translate(_SAME_LETTERS).translate(_SAME_IN.get(code, {}))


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
