"""Writing systems, by the first word of their letters' Unicode names: LATIN, CYRILLIC, HANGUL, CJK."""

import unicodedata
from collections import Counter


def script_of(character: str) -> str:
    return unicodedata.name(character, "").partition(" ")[0]


def main_script(text: str) -> str:
    """Empty for a text without letters."""
    scripts: Counter[str] = Counter()
    for character, count in Counter(text).items():
        if character.isalpha():
            scripts[script_of(character)] += count
    return max(sorted(scripts), key=scripts.__getitem__, default="")
