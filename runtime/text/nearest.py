"""The nearest sound that a voice has, for one that it lacks. Nearness is distance on the IPA's charts."""

import math
import unicodedata
from collections.abc import Collection

# By manner: a voiceless and a voiced letter for each place, from the lips to the glottis. `.` is an empty cell.
_CONSONANTS = {
    "plosive": "pb .. .. td .. ʈɖ .. cɟ kɡ qɢ ʡ. ʔ.",
    "implosive": ".ɓ .. .. .ɗ .. .. .. .ʄ .ɠ .ʛ .. ..",
    "nasal": ".m .ɱ .. .n .. .ɳ .. .ɲ .ŋ .ɴ .. ..",
    "trill": ".ʙ .. .. .r .. .. .. .. .. .ʀ .. ..",
    "tap": ".. .ⱱ .. .ɾ .. .ɽ .. .. .. .. .. ..",
    "sibilant": ".. .. .. sz ʃʒ ʂʐ ɕʑ .. .. .. .. ..",
    "fricative": "ɸβ fv θð .. .. .. .. çʝ xɣ χʁ ħʕ hɦ",
    "lateral fricative": ".. .. .. ɬɮ .. .. .. .. .. .. .. ..",
    "approximant": "ʍw .ʋ .. .ɹ .. .ɻ .ɥ .j .ɰ .. .. ..",
    "lateral": ".. .. .. .l .ɫ .ɭ .. .ʎ .ʟ .. .. ..",
    "click": "ʘ. .. ǀ. ǃ. ǁ. .. .. ǂ. .. .. .. ..",
}
_PLACES = (0, 0.5, 1.5, 2, 2.5, 2.8, 3, 3.5, 4.5, 5, 5.5, 6)
# Manners that listeners take for one another.
_RELATED = {
    ("plosive", "implosive"): 0.5,
    ("trill", "tap"): 0.3,
    ("sibilant", "fricative"): 1.0,
    ("tap", "approximant"): 1.0,
    ("trill", "approximant"): 1.0,
    ("lateral", "lateral fricative"): 1.0,
    ("fricative", "lateral fricative"): 1.5,
    ("sibilant", "lateral fricative"): 1.5,
    ("plosive", "fricative"): 1.5,
    ("plosive", "tap"): 1.5,
    ("plosive", "nasal"): 3.0,
    ("lateral", "nasal"): 2.5,
    ("plosive", "sibilant"): 2.0,
    ("lateral", "approximant"): 1.5,
    ("lateral", "tap"): 1.5,
    ("lateral", "trill"): 1.5,
    ("fricative", "approximant"): 1.5,
}
_VOICING, _UNRELATED = 0.9, 4.0
# From close to open: an unrounded and a rounded letter for front, central and back.
_VOWELS = ("iy ɨʉ ɯu", "ɪʏ ᵻᵿ .ʊ", "eø ɘɵ ɤo", ".. ə. ..", "ɛœ ɜɞ ʌɔ", "æ. ɐ. ..", "aɶ .. ɑɒ")
# Letters that stand for two sounds, and neighbours that the charts do not show.
_RESPELT = {"ʧ": "tʃ", "ʤ": "dʒ", "ʦ": "ts", "ʣ": "dz", "ʨ": "tɕ", "ʥ": "dʑ", "ɚ": "əɹ", "ɝ": "ɜɹ"}
_RESPELT |= {"g": "ɡ", "ɺ": "ɾ", "ɧ": "x", "ʜ": "ħ", "ʢ": "ʕ", "ε": "ɛ"}
_ALSO = {"ɡ": "g", "j": "iɪ", "w": "uʊ", "ɥ": "y", "ɰ": "ɯ", "ʁ": "ʀɹr", "ʀ": "ʁ"}

# Each of these marks is replaced by the first of its substitutes that the voice has.
_MARKS = {"!": ".", "?": ".", ";": ",.", ":": ",.", "…": ".,", "—": ",", "–": ",", "-": " ", "ˌ": "", "ˑ": "ː"}
_MARKS |= {"。": ".", "！": "!.", "？": "?.", "，": ",", "、": ",", "।": ".", "’": "'", "/": " ", "_": " "}
# Punctuation that is read out.
_SPOKEN_MARKS = "#%&@§‰"
# Accents, and Hebrew and Arabic vowel points. Other marks, such as Indic vowels, are sounds.
_OPTIONAL_MARKS = (range(0x300, 0x370), range(0x591, 0x5C8), range(0x64B, 0x660), range(0x1AB0, 0x1E00))
# Arrows, shapes and emoji, with the marks that modify them.
_PICTURES = [range(0x20D0, 0x2100), range(0x2190, 0x2200), range(0x2300, 0x2400), range(0x2500, 0x2C00)]
_PICTURES += [range(0xFE00, 0xFE10), range(0x1F000, 0x1FB00)]

_CONSONANT_CELLS = {
    letter: (manner, place, voiced)
    for manner, row in _CONSONANTS.items()
    for place, cell in zip(_PLACES, row.split(), strict=True)
    for voiced, letter in enumerate(cell)
    if letter != "."
}
_VOWEL_CELLS = {
    letter: (0.6 * height, float(back), 0.8 * rounded)
    for height, row in enumerate(_VOWELS)
    for back, cell in enumerate(row.split())
    for rounded, letter in enumerate(cell)
    if letter != "."
}


def nearest(symbol: str, known: Collection[str], *, ipa: bool) -> str | None:
    """The `known` symbols to say for `symbol`. Empty if it has no sound of its own, and None if nothing is near."""
    if symbol in known:
        return symbol
    if symbol in _MARKS:
        return next((mark for mark in _MARKS[symbol] if mark in known), "")
    if _has_no_sound(symbol):
        return ""
    if not ipa and (other_case := symbol.swapcase()) in known:
        return other_case
    if (parts := (ipa and _RESPELT.get(symbol)) or unicodedata.normalize("NFKD", symbol)) != symbol:
        found = [nearest(part, known, ipa=ipa) for part in parts]
        return None if None in found else "".join(filter(None, found))
    return _nearest_letter(symbol, known) if ipa else None


def _has_no_sound(symbol: str) -> bool:
    category = unicodedata.category(symbol)
    if category == "Lm":
        # Stress, length and the like. Japanese ー and 々 are letters of this kind too, and are sounds.
        return ord(symbol) < 0x2100
    if any(ord(symbol) in block for block in (*_OPTIONAL_MARKS, *_PICTURES)) and category[0] != "L":
        return True
    return symbol not in _SPOKEN_MARKS and (category[0] in "PZ" or category in ("Sk", "Cf", "Cc"))


def _nearest_letter(letter: str, known: Collection[str]) -> str | None:
    if kin := next((other for other in _ALSO.get(letter, "") if other in known), None):
        return kin
    if cell := _VOWEL_CELLS.get(letter):
        vowels = [other for other in _VOWEL_CELLS if other in known]
        return min(vowels, key=lambda other: math.dist(cell, _VOWEL_CELLS[other]), default=None)
    if letter not in _CONSONANT_CELLS:
        return None
    # A click is like nothing but another click.
    click = _CONSONANT_CELLS[letter][0] == "click"
    consonants = [other for other, cell in _CONSONANT_CELLS.items() if other in known and (cell[0] == "click") == click]
    return min(consonants, key=lambda other: _consonant_distance(letter, other), default=None)


def _consonant_distance(first: str, second: str) -> float:
    (manner, place, voiced), (other, other_place, other_voiced) = _CONSONANT_CELLS[first], _CONSONANT_CELLS[second]
    apart = 0.0 if manner == other else _RELATED.get((manner, other)) or _RELATED.get((other, manner), _UNRELATED)
    return apart + abs(place - other_place) + _VOICING * abs(voiced - other_voiced)
