"""One English word in Kokoro's symbols, from misaki's lexicon and the regular endings."""

import re

from voxkiln.runtime.text.kokoro.misaki_lexicon import entry

PRIMARY, SECONDARY = "ˈ", "ˌ"
VOWELS = "AIOQWYaiuæɑɒɔəɛɜɪʊʌᵻ"
# For each ending, the ways that its stem may have been spelt: a pattern, and what replaces it.
STEMS = (
    ("s", r"(?<=.[^s'])s$", ""),
    ("s", r"(?<=.)'s$|(?<=..[^i])es$", ""),
    ("s", r"(?<=..)ies$", "y"),
    ("ed", r"(?<=..e)d$", ""),
    ("ed", r"(?<=..[^e])ed$", ""),
    ("ing", r"(?<=...)ing$", ""),
    ("ing", r"(?<=..)ing$", "e"),
    ("ing", r"(?<=.([bcdgklmnprstvxz]))\1ing$|(?<=..c)king$", ""),
)
# In capitals these are stressed words far more often than they are abbreviations.
NEVER_SPELT = "ALL AN AND ARE AS AT BE BY DO GO HE IF IN IS ME MY NO NOT OF OH ON OR SO THE TO UP WE"


def known(word: str, language: str, tags: tuple[str, ...] = ()) -> str | None:
    """None if the lexicon has neither the word nor its stem. The first of `tags` in its entry picks a reading."""
    if symbols := _listed(word, language, tags):
        return symbols
    for ending, pattern, replacement in STEMS:
        stem = re.sub(pattern, replacement, word)
        symbols = _listed(stem, language, tags) if stem != word else None
        if symbols and (inflected := _inflected(symbols, ending, is_british=language == "en-gb")):
            return inflected
    return None


def spelt(letters: str, language: str) -> str:
    """The names of the letters, with the main stress on the last."""
    names = "".join(str(entry(letter, language)) for letter in letters.upper() if letter.isalpha())
    return PRIMARY.join(names.replace(PRIMARY, SECONDARY).rsplit(SECONDARY, 1))


def stressed(symbols: str, mark: str) -> str:
    """The symbols with at least this much stress."""
    if PRIMARY in symbols:
        return symbols
    if SECONDARY in symbols:
        return symbols.replace(SECONDARY, mark)
    return re.sub(f"(?=[{VOWELS}])", mark, symbols, count=1)


def weakened(symbols: str) -> str:
    return symbols.replace(SECONDARY, "").replace(PRIMARY, SECONDARY) if PRIMARY in symbols else symbols


def _listed(word: str, language: str, tags: tuple[str, ...]) -> str | None:
    found = entry(word, language)
    if found is None and len(word) > 1 and word[1:].islower():
        found = entry(word.capitalize() if word.islower() else word.lower(), language)
    if not isinstance(found, dict):
        return found
    symbols = found[next((tag for tag in tags if tag in found), "DEFAULT")]
    return symbols or (found["DEFAULT"] if word in NEVER_SPELT.split() else spelt(word, language))


def _inflected(stem: str, ending: str, *, is_british: bool) -> str | None:
    vowel = "ɪ" if is_british else "ᵻ"
    # An American t between vowels is a flap.
    flapped = stem if is_british else re.sub("(?<=[AIOWYiuæɑəɛɪɹʊʌ])t$", "ɾ", stem)
    if ending == "s":
        return stem + ("s" if stem[-1] in "ptkfθ" else f"{vowel}z" if stem[-1] in "szʃʒʧʤ" else "z")
    if ending == "ed":
        return f"{flapped}{vowel}d" if stem[-1] in "td" else stem + ("t" if stem[-1] in "pkfθʃsʧ" else "d")
    # A British stem may end in an r that is heard only before a vowel, which its symbols do not show.
    return None if is_british and stem[-1] in "əː" else f"{flapped}ɪŋ"
