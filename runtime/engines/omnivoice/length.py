"""How many frames a text takes. The model has no say in this: it fills the length that it is given."""

import bisect
import unicodedata
from collections.abc import Callable
from functools import lru_cache

from voxkiln.runtime.engines.omnivoice.layout import FRAME_RATE
from voxkiln.runtime.engines.omnivoice.prompt import Voice
from voxkiln.runtime.text.splitting import split_to_fit

# A text of up to 30 s is spoken whole. A longer text is spoken in pieces of at most 15 s.
LONGEST_WHOLE, LONGEST_PIECE = 30 * FRAME_RATE, 15 * FRAME_RATE
# Estimates below this are too short in practice, and are stretched towards it.
SHORT = 2 * FRAME_RATE
# The makers' figures: the time that a character takes, with a Latin letter as 1.
_BY_CATEGORY = {"M": 0.0, "P": 0.5, "S": 0.5, "Z": 0.2, "N": 3.5}
# Each weight holds from its code point to the next one listed.
_BY_BLOCK = {
    0x0000: 1.0,
    0x0590: 1.5,  # Hebrew, Arabic
    0x0640: 0.0,  # the Arabic stretching stroke
    0x0641: 1.5,
    0x0900: 1.8,  # the scripts of India
    0x0E00: 1.5,  # Thai, Lao
    0x0F00: 1.8,  # Tibetan, Myanmar
    0x10A0: 1.0,
    0x1100: 2.5,  # Hangul letters
    0x1200: 3.0,  # Ethiopic
    0x13A0: 1.0,
    0x1780: 1.8,  # Khmer
    0x1800: 1.0,
    0x1900: 1.8,  # Limbu to Ol Chiki
    0x1C80: 1.0,
    0x1CC0: 1.8,
    0x1D00: 1.0,
    0x1F00: 2.2,  # everything up to the end of kana
    0x3100: 3.0,  # Bopomofo
    0x3130: 2.5,
    0x3190: 3.0,  # Han, Yi
    0xA4D0: 1.0,
    0xA800: 1.8,
    0xA830: 1.0,
    0xA880: 1.8,
    0xA960: 2.5,
    0xA980: 1.8,
    0xAB00: 3.0,
    0xAB30: 1.0,
    0xABC0: 1.8,
    0xAC00: 2.5,  # Hangul syllables
    0xD7B0: 3.0,
    0xFB00: 1.5,  # presentation forms
    0xFE00: 1.0,
    0xFE70: 1.5,
    0xFF00: 1.0,
    0x20001: 3.0,  # rarer Han
}
_BLOCK_STARTS = list(_BY_BLOCK)


@lru_cache(maxsize=8192)
def character_weight(character: str) -> float:
    block = _BLOCK_STARTS[bisect.bisect_right(_BLOCK_STARTS, ord(character)) - 1]
    return _BY_CATEGORY.get(unicodedata.category(character)[0], _BY_BLOCK[block])


def weight(text: str) -> float:
    return sum(map(character_weight, text))


def frames_for(text: str, voice: Voice, speed: float) -> int:
    """How many frames the text takes at the pace of the voice's recording, or else at the makers' default pace."""
    pace = weight(voice.transcript) / voice.frames if voice.frames else weight("Nice to meet you.") / FRAME_RATE
    frames = weight(text) / pace
    if frames < SHORT:
        frames = SHORT * (frames / SHORT) ** (1 / 3)
    return max(1, int(frames / speed))


def pieces(text: str, voice: Voice, speed: float, fits_a_pass: Callable[[str, int], bool]) -> list[tuple[str, int]]:
    """The text as it will be spoken, with each piece's frames. `fits_a_pass` is asked about a text and its frames."""

    def fits(part: str, longest: int = LONGEST_PIECE) -> bool:
        return (frames := frames_for(part, voice, speed)) <= longest and fits_a_pass(part, frames)

    if fits(text, LONGEST_WHOLE):
        return [(text, frames_for(text, voice, speed))]
    parts = map(str.strip, split_to_fit(text, fits))
    return [(part, frames_for(part, voice, speed)) for part in parts if has_words(part)]


def has_words(text: str) -> bool:
    return any(character.isalnum() for character in text)
