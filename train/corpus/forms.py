"""Tell whether one text is another form of the same sentence: spelt out, or in kana, pinyin or phonemes."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import islice
from statistics import median

from voxkiln.runtime.text.scripts import main_script, script_of

ROWS_COMPARED = 50
_WORD = re.compile(r"[^\W\d_]+")
_IPA_OR_ARPABET = re.compile(r"[\u0250-\u02ff]|^[{ ]*(?:[A-Z]{1,2}[012]?[ {}.,!?]+)*[A-Z]{1,2}[012]\b")
_PINYIN = re.compile("[a-zü][1-6](?!\\d)|[āǎēěīǐōǒūǔǖǘǚǜ]")
_SYLLABIC = {"CJK", "HIRAGANA", "KATAKANA"}
_LABEL = re.compile(r"[A-Za-z_-]+\d+")

Pairs = Sequence[tuple[str, str]]


def filled_pairs(first: Sequence[str], second: Sequence[str]) -> Pairs:
    return list(islice(filter(all, zip(first, second, strict=True)), ROWS_COMPARED))


def is_numbered_name(text: str) -> bool:
    """Such as p225 or speaker_12."""
    return _LABEL.fullmatch(text) is not None


def similar(first: str, second: str, least: float = 0.6) -> bool:
    return first == second or SequenceMatcher(None, first[:150].casefold(), second[:150].casefold()).ratio() > least


def spells_out(raw: str, spoken: str) -> bool:
    """Digits can turn into any words, and an abbreviation into a longer one, but the other words stay."""
    if raw == spoken:
        return True
    words, said = _WORD.findall(raw.casefold()), _WORD.findall(spoken.casefold())
    if not said or is_numbered_name(raw):
        return False
    if any(map(str.isdigit, raw)):
        # Units, such as lbs, can be spelt in any way.
        words = [word for word in words if len(word) > 3]
    kept = sum(word in said or any(_within(word, other) for other in said) for word in words)
    return kept >= 0.7 * len(words) or similar(raw, spoken, 0.75)


def _within(word: str, other: str) -> bool:
    """`dr` is within `doctor`, and in a script without spaces a run of letters is within its clause."""
    letters = iter(other)
    return word in other if not word.isascii() else word[0] == other[0] and all(letter in letters for letter in word)


def in_other_letters(raw: str, spoken: str) -> bool:
    """A romanisation without tones could as well be a translation, so it does not count."""
    if _IPA_OR_ARPABET.search(spoken) and not _IPA_OR_ARPABET.search(raw):
        return True
    if not {script_of(letter) for letter in raw} & _SYLLABIC:
        return False
    return main_script(spoken) in ("HIRAGANA", "KATAKANA", "HANGUL", "BOPOMOFO") or bool(_PINYIN.search(spoken))


def is_second_form(raw: Sequence[str], spoken: Sequence[str]) -> bool:
    """Whether column `spoken` restates column `raw`. A transliteration is known by its lengths and its variety."""
    pairs = filled_pairs(raw, spoken)
    if 2 * sum(spells_out(*pair) or similar(*pair) for pair in pairs) >= len(pairs):
        return True
    ratios = [len(second) / len(first) for first, second in pairs]
    usual = median(ratios)
    following = sum(
        spells_out(*pair) or (in_other_letters(*pair) and usual / 2 < ratio < usual * 2)
        for pair, ratio in zip(pairs, ratios, strict=True)
    )
    distinct = [len(set(column) - {""}) for column in (raw, spoken)]
    return following >= 0.8 * len(pairs) and distinct[1] >= 0.8 * distinct[0]
