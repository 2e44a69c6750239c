"""Writing systems, by the first word of their letters' Unicode names: LATIN, CYRILLIC, HANGUL, CJK."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection
from functools import lru_cache

from voxkiln.runtime.console import note, quoted
from voxkiln.runtime.errors import Unspeakable
from voxkiln.runtime.text.language_codes import without_region

# The languages that are written in each script besides Latin, the most read first.
_LANGUAGES = {
    "ARABIC": "ar fa ur ps sd ug ku",
    "ARMENIAN": "hy hyw",
    "BENGALI": "bn as bpy",
    "CHEROKEE": "chr",
    "CJK": "zh ja cmn yue hak",
    "CYRILLIC": "ru uk bg sr kk be mk ky tt ba cv nog mn uz bs tk",
    "DEVANAGARI": "hi ne mr kok",
    "ETHIOPIC": "am ti",
    "GEORGIAN": "ka",
    "GREEK": "el grc",
    "GUJARATI": "gu",
    "GURMUKHI": "pa",
    "HANGUL": "ko",
    "HEBREW": "he",
    "HIRAGANA": "ja",
    "KANNADA": "kn",
    "KATAKANA": "ja",
    "KHMER": "km",
    "LAO": "lo",
    "MALAYALAM": "ml",
    "MYANMAR": "my shn",
    "ORIYA": "or",
    "SINHALA": "si",
    "TAMIL": "ta",
    "TELUGU": "te",
    "THAI": "th",
    "TIBETAN": "bo",
}
_NAMES = {"CJK": "Han (Chinese or Japanese)", "HIRAGANA": "Japanese kana", "KATAKANA": "Japanese kana"}
_OTHER_VOICES = {
    "ja": "Kokoro's jf_ and jm_ voices, Supertonic and OmniVoice",
    "zh": "Kokoro's zf_ and zm_ voices, and OmniVoice",
}
_LETTERS = re.compile(r"[^\W\d_]+")


@lru_cache(maxsize=8192)
def script_of(character: str) -> str:
    return unicodedata.name(character, "").partition(" ")[0]


def main_script(text: str) -> str:
    """The script of most of the text's letters. Empty for a text without letters."""
    scripts: Counter[str] = Counter()
    for character, count in Counter(text).items():
        if character.isalpha():
            scripts[script_of(character)] += count
    return max(sorted(scripts), key=scripts.__getitem__, default="")


def scripts_of(language: str) -> set[str]:
    """The language's scripts other than Latin, which eSpeak reads in every language."""
    return {script for script, codes in _LANGUAGES.items() if without_region(language) in codes.split()}


def own_script_only(
    text: str, own: Collection[str], *, skip: bool, voices_for: Callable[[str], list[str]] = lambda _: []
) -> str:
    """Refuse or leave out the words of another script, which eSpeak would spell as "Japanese letter"."""
    foreign = _LANGUAGES.keys() - set(own)
    if text.isascii() or not (found := {script_of(c) for c in set(text) if c.isalpha()} & foreign):
        return text

    def is_foreign(word: str) -> bool:
        # A Greek letter alone is a symbol, and has a name.
        scripts = set(map(script_of, word)) & foreign
        return bool(scripts) and not (scripts == {"GREEK"} and sum(script_of(c) == "GREEK" for c in word) == 1)

    if not (word := next(filter(is_foreign, _LETTERS.findall(text)), None)):
        return text
    script = min(found & {"HIRAGANA", "KATAKANA"} or set(map(script_of, word)) & foreign)
    name, language = _NAMES.get(script, script.title()), _LANGUAGES[script].split()[0]
    if skip:
        note(f"  this voice cannot read {name} script, so {quoted(word[:20], 'a word')} is left out")
        # Remove by script, so that marks such as Indic vowels go too. The pattern takes those marks for word ends.
        lost = {script_of(c) for word in filter(is_foreign, _LETTERS.findall(text)) for c in word} & foreign
        return "".join(" " if script_of(character) in lost else character for character in text)
    others = _OTHER_VOICES.get(language, f"OmniVoice, and those that `voxkiln voices --lang {language}` lists")
    readers = ", ".join(voices_for(language)[:5]) or others
    raise Unspeakable(
        f"This voice cannot read {name} script, as in {word[:20]!r}. Choose another voice.",
        command_line=f" These can: {readers}.\n"
        "Or give the word a reading in a lexicon, or add unknown_characters=skip.",
    )
