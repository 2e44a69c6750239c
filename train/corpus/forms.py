"""Tell whether one text is another form of the same sentence: spelt out, or in kana, pinyin or phonemes."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from statistics import median

from voxkiln.runtime.text.scripts import main_script, script_of

ROWS_COMPARED = 50
_WORD = re.compile(r"[^\W\d_]+")
_IPA_OR_ARPABET = re.compile(r"[\u0250-\u02ff]|^[{ ]*(?:[A-Z]{1,2}[012]?[ {}.,!?]+)*[A-Z]{1,2}[012]\b")

Pairs = Sequence[tuple[str, str]]


def filled_pairs(first: Sequence[str], second: Sequence[str]) -> Pairs:
    return [(a, b) for a, b in zip(first, second, strict=True) if a and b][:ROWS_COMPARED]


def similar(first: str, second: str, least: float = 0.6) -> bool:
    return first == second or SequenceMatcher(None, first[:150].casefold(), second[:150].casefold()).ratio() > least


def spells_out(raw: str, spoken: str) -> bool:
    """Digits can turn into any words, but the words around them stay."""
    words, kept = _WORD.findall(raw.casefold()), set(_WORD.findall(spoken.casefold()))
    if raw == spoken or (len(words) < 3 and any(map(str.isdigit, raw))):
        return True
    return 2 * sum(word in kept for word in words) >= len(words) or similar(raw, spoken, 0.5)


def in_other_letters(raw: str, spoken: str) -> bool:
    if _IPA_OR_ARPABET.search(spoken) and not _IPA_OR_ARPABET.search(raw):
        return True
    scripts = [{script_of(letter) for letter in text if letter.isalpha()} for text in (raw, spoken)]
    return (
        main_script(raw) not in scripts[1] or main_script(spoken) not in scripts[0] or "CJK" in scripts[0] - scripts[1]
    )


def is_second_form(raw: Sequence[str], spoken: Sequence[str]) -> bool:
    """Of two columns. A transliteration shares no letters, but it is long where the text is, and repeats no more."""
    pairs = filled_pairs(raw, spoken)
    if 2 * sum(spells_out(*pair) for pair in pairs) >= len(pairs):
        return True
    ratios = [len(second) / len(first) for first, second in pairs]
    usual = median(ratios)
    following = sum(
        spells_out(*pair) or (in_other_letters(*pair) and usual / 2 < ratio < usual * 2)
        for pair, ratio in zip(pairs, ratios, strict=True)
    )
    distinct = [len(set(column) - {""}) for column in (raw, spoken)]
    return following >= 0.8 * len(pairs) and distinct[1] >= 0.8 * distinct[0]
