"""Cut a text wherever eSpeak NG 1.52 would write past the end of a buffer. Ordinary text is never cut."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import pairwise

# eSpeak gathers the letters of an abbreviation such as U.S.A. in 80 bytes, and does not check their number.
# This leaves room for the letters at either end of a run.
MOST_ABBREVIATION_BYTES = 70
_UP_TO_A_DOT = re.compile(r"([^.]*)\.+\s*|[^.]+")
# eSpeak also overflows when it joins the sounds of a word's many endings, as in "nessness", or of a number's parts.
# The letters are Latin, Greek and Cyrillic, whose longest words are well under 80.
_LETTER = "[A-Za-z\u00c0-\u052f'’]"
_LONG_CHAIN = re.compile(rf"{_LETTER}{{80}}(?={_LETTER})|(?<!\d)(?:\d++\.|\d{{3}},){{16}}(?=\d)")


def safe_pieces(text: str, voice: str) -> list[str]:
    """Pieces that eSpeak can be given one at a time. They join back into the text, less what eSpeak cannot take."""
    # NUL would end the text early, 0x01 starts an embedded command, and UTF-8 cannot hold half a surrogate pair.
    text = re.sub("[\x00\x01]", " ", text).encode(errors="replace").decode()
    if voice == "si":
        # The Sinhala dictionary replaces this bracket with the rest of its clause, however long that is.
        text = text.replace("]", ")")
    cuts = [0, *sorted({*_abbreviation_cuts(text), *(chain.end() for chain in _LONG_CHAIN.finditer(text))}), len(text)]
    return [text[start:end] for start, end in pairwise(cuts)]


def _abbreviation_cuts(text: str) -> Iterator[int]:
    gathered = 0
    for part in _UP_TO_A_DOT.finditer(text):
        if (size := _letter_bytes(part[1] or "")) is None:
            gathered = 0
        elif (gathered := gathered + size) > MOST_ABBREVIATION_BYTES:
            yield part.start()
            gathered = size


def _letter_bytes(between_dots: str) -> int | None:
    """The bytes that this text may add to an abbreviation. None for a word or a number, which ends the abbreviation."""
    letters = [character for character in between_dots if unicodedata.category(character)[0] in "LMN"]
    # Some languages make one letter of two, such as a letter and its accent.
    if len(letters) > 2 or any(letter in "0123456789" for letter in letters):
        return None
    signs = (character for character in between_dots if not character.isascii())
    return max((len(character.lower().encode()) for character in (*letters, *signs)), default=0)
