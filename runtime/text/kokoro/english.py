"""English in the symbols that Kokoro was trained on: misaki's lexicon and weak forms, and eSpeak for unknown words.

misaki chooses between a word's readings with spaCy's tagger. Here the homograph classifier and a few neighbours do.
The web page's `english.js` does the same.
"""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

from voxkiln.runtime.text import homographs
from voxkiln.runtime.text.homographs import Reading
from voxkiln.runtime.text.kokoro import alphabetic
from voxkiln.runtime.text.kokoro.english_words import (
    NEVER_SPELT,
    PRIMARY,
    SECONDARY,
    VOWELS,
    known,
    spelt,
    stressed,
    weakened,
)
from voxkiln.runtime.text.kokoro.misaki_lexicon import entry
from voxkiln.runtime.text.normaliser.language import language_for

# Each is a pattern and its replacement, in order. The web page applies them too.
PREPARATIONS = (
    ("[‘’]", "'"),
    (r"(?<![A-Za-z])(Mrs?|Ms|Dr|Prof|St)\.(?= [A-Z])", r"\1"),
    (r'«|(?<![^ (\[—])"(?=[^ ])', "“"),
    ('»|"', "”"),
    (r"(?<![^ (\[—“])'(?!(?:em|til|tis|twas|cause|n')(?![a-z]))([A-Za-z][^“”]{0,200}?[^ ])'(?![A-Za-z])", r"“\1”"),
)
NUMBER = re.compile(r"(?:[1-9]\d{0,2}(?:,\d{3}){1,4}|\d{1,15})(?:\.\d{1,15})?|\.\d{1,15}")
WORD = re.compile(r"'?[A-Za-z]{1,40}(?:'[A-Za-z]{1,4}){0,2}'?")
# After one of these, or after no word, "that" points at something and is stressed. Elsewhere it starts a clause.
BEFORE_A_STRESSED_THAT = re.compile(
    "|of|in|on|at|by|for|from|with|about|after|before|during|like|to|into|until|since|than|do|did|does|is|was|all|but|and"
)
# Between this and zero, the evidence is too weak to leave the usual reading.
SURELY_NO_VERB = -25
# A capital A, at the NUL, is the article where it opens a sentence or a quotation, and between words with capitals.
ARTICLE_A = r"(?<![A-Za-z0-9,] )\x00(?! (?:and|or|is|to) )|[A-Z][A-Za-z]+ \x00 [A-Z][A-Za-z]"
_PAUSES = ";:,.!?—…"
# Longer words are left to eSpeak, which is given them in safe pieces.
_MOST_PARTS = 8


@dataclass(frozen=True)
class _Place:
    """A word's surroundings."""

    text: str
    start: int
    end: int
    language: str
    # The first sound after it. Empty at the end of a phrase.
    next_sound: str
    readings: dict[int, Reading]

    @property
    def before(self) -> str:
        return self.text[max(0, self.start - 80) : self.start]

    @property
    def after(self) -> str:
        return self.text[self.end : self.end + 80]


def phonemes(text: str, language: str) -> str:
    text = " ".join(unicodedata.normalize("NFC", text).split())
    for pattern, replacement in PREPARATIONS:
        text = re.sub(pattern, replacement, text)
    readings = {start: reading for start, _, reading in homographs.homographs(text)}
    items = [item for index, part in enumerate(alphabetic.PUNCTUATION.split(text)) for item in _items(part, index)]
    # A word's form depends on the sound after it, so the text is read from its end.
    said, end, next_sound = [], len(text), ""
    for item, is_word in reversed(items):
        place = _Place(text, end - len(item), end, language, next_sound, readings)
        said.append(symbols := _item(item, place) if is_word else item)
        if first := re.search(rf"[{_PAUSES}]|[^\W\dˈˌ]", symbols):
            next_sound = first[0].strip(_PAUSES)
        end = place.start
    return re.sub(" {2,}", " ", "".join(reversed(said))).strip().replace("ɾ", "T").replace("ʔ", "t")


def _items(part: str, index: int) -> list[tuple[str, bool]]:
    """Every other part is punctuation."""
    return [(part, False)] if index % 2 else [(item, item != " ") for item in re.findall(r" |[^ ]+", part)]


def _item(item: str, place: _Place) -> str:
    """What lies between two spaces."""
    if WORD.fullmatch(item):
        return _word(item, place) or _by_espeak(item, place.language)
    if NUMBER.fullmatch(item):
        words = re.split("[- ]", language_for(place.language).number(item))
        return " ".join(known(word, place.language) or _by_espeak(word, place.language) for word in words)
    parts = item.split("-")
    if len(parts) > _MOST_PARTS or not all(WORD.fullmatch(part) or NUMBER.fullmatch(part) for part in parts if part):
        return _by_espeak(item, place.language)
    return known(item, place.language) or _compound(parts, place)


def _compound(parts: list[str], place: _Place) -> str:
    if all(len(part) < 2 and not part.isdecimal() for part in parts):
        return spelt("".join(parts), place.language) if any(parts) else ""
    said, start = [], place.start
    for part in parts:
        if part:
            # Inside a compound no word ends a phrase.
            sound = place.next_sound if start + len(part) == place.end else "t"
            inner = _Place(place.text, start, start + len(part), place.language, sound, place.readings)
            said.append(spelt(part, place.language) if part == "A" else _item(part, inner))
        start += len(part) + 1
    if any(NUMBER.fullmatch(part) for part in parts):
        return " ".join(said)
    # Where most parts are stressed, the lighter half give way.
    if 2 * sum(PRIMARY in symbols for symbols in said) > len(said) + 1:
        weight = [(PRIMARY in symbols, len(symbols) + len(re.findall("[AIOQWYʤʧ]", symbols))) for symbols in said]
        for index in sorted(range(len(said)), key=weight.__getitem__)[: len(said) // 2]:
            said[index] = weakened(said[index])
    return "".join(said)


def _word(word: str, place: _Place) -> str | None:
    """None if the lexicon does not have it."""
    language, lower = place.language, word.lower()
    if weak := _function_word(word, place):
        return weak
    if (reading := place.readings.get(place.start + word.startswith("'"))) and lower.strip(
        "'"
    ) in homographs.readings():
        return _homograph(lower.strip("'"), reading, language)
    if len(word) == 1:
        return spelt(word, language)
    tags = _tags(word, place)
    symbols = known(word, language, tags) or known(word.strip("'"), language, tags)
    if word.isupper():
        symbols = symbols or (known(lower, language, tags) if len(word) > 2 or word in NEVER_SPELT.split() else None)
        return stressed(symbols, PRIMARY) if symbols else _abbreviation(word, language)
    return stressed(symbols, SECONDARY) if symbols and word != lower else symbols


def _abbreviation(word: str, language: str) -> str | None:
    """eSpeak decides whether a longer one can be said as a word."""
    return spelt(word, language) if word.isalpha() and len(word) < 5 else None


def _function_word(word: str, place: _Place) -> str | None:
    is_last, before_vowel = not place.next_sound, place.next_sound in tuple(VOWELS)
    match word if len(word) == 1 else word.lower():
        case "I":
            return f"{SECONDARY}I"
        case "a" | "A" if not is_last and (word == "a" or re.search(ARTICLE_A, f"{place.before}\0{place.after}")):
            return "ɐ"
        case "an":
            return "ɐn"
        case "am" if word == "am" and not is_last:
            return "ɐm"
        case "the":
            return "ði" if before_vowel else "ðə"
        case "to" if not is_last:
            return "tʊ" if before_vowel else "tə"
        case "in":
            return f"{PRIMARY}ɪn" if is_last else "ɪn"
    return None


def _tags(word: str, place: _Place) -> tuple[str, ...]:
    """The keys to try in an entry that has several readings."""
    ending = () if place.next_sound else ("None",)
    if word.isupper():
        is_shouted = re.search("[A-Z]{2},? $", place.before) or re.match(",? [A-Z]{2}", place.after)
        return ending if is_shouted and word not in ("US", "IT", "AM") else ("NOUN",)
    if word.lower() == "that":
        previous = re.search(r"([A-Za-z]+) $|$", place.before)
        is_stressed = ending or BEFORE_A_STRESSED_THAT.fullmatch(((previous and previous[1]) or "").lower())
        return ("DT",) if is_stressed else ()
    stems = (word.lower(), word.lower().removesuffix("s"))
    if not any(isinstance(entry(stem, place.language), dict) for stem in stems):
        return ("VERB",)
    odds = homographs.verb_odds(place.before, word, place.after)
    return (*ending, "VERB") if odds > 0 else (*ending, "NOUN", "ADJ") if odds < SURELY_NO_VERB else ending


def _homograph(word: str, reading: Reading, language: str) -> str:
    found = entry(word, language)
    symbols = found.get(reading.misaki or "") if isinstance(found, dict) else reading.misaki == "DEFAULT" and found
    ipa = reading.british if language == "en-gb" else reading.american
    return symbols or alphabetic.from_untied(ipa, language)


@lru_cache(maxsize=4096)
def _by_espeak(word: str, language: str) -> str:
    return alphabetic.phonemes(word, language)
