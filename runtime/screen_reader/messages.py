"""What to say for each of speech-dispatcher's messages, and how, given the settings that came before it."""

import html
import re
import unicodedata
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from voxkiln.runtime.errors import InputError
from voxkiln.runtime.speaker import Speaker
from voxkiln.runtime.text import ssml
from voxkiln.runtime.text.language_codes import normal_code, without_region

# The speeds at speech-dispatcher's rates of -100 and 100. Rate 0 is the voice's own pace.
SLOWEST, FASTEST = 0.5, 3.0
# XML allows none of these, and a terminal's text may hold them.
_CONTROLS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_TAG = re.compile(r"<[^<>]*>")


def ssml_for(command: str, text: str, settings: Mapping[str, str], can_read: Callable[[str], bool]) -> str:
    """`command` is SPEAK, CHAR or KEY. The text of SPEAK is SSML already."""

    by_name = partial(_by_name, settings=settings, can_read=can_read)
    text = _CONTROLS.sub(" ", text)
    if command == "SPEAK":
        words = html.unescape(_TAG.sub("", text)).strip()
        if len(words) != 1 and settings.get("spelling_mode") != "on":
            return text if _is_well_formed(text) else f"<speak>{html.escape(words)}</speak>"
        names = [by_name(character) for character in words]
    elif len(text) == 1:
        names = [by_name(text)]
    else:
        # A key is written as in control_shift_a and kp-enter.
        parts = re.split(r"(?<=[^_])_(?=.)|(?<=[^\W_])-(?=\w)", re.sub(r"(?<![^_])kp-", "keypad_", text))
        names = [by_name(part) if len(part) == 1 else html.escape(part) for part in parts]
    # Without the full stop, a voice garbles a lone letter.
    return f"<speak>{', '.join(names)}.</speak>"


def arguments_for(speaker: Speaker, default_voice: str | None, settings: Mapping[str, str]) -> dict[str, Any]:
    """The keyword arguments of `Speaker.stream`."""
    rate, (slowest, fastest) = _number(settings, "rate", 0), speaker.speeds
    speed = min(max(slowest, FASTEST**rate if rate > 0 else SLOWEST**-rate), fastest)
    base_code = without_region(normal_code(settings.get("language", "")))
    voices = [default_voice or speaker.voices[0], *speaker.voices]
    of_the_language = (voice for voice in voices if without_region(speaker.reader.language_of(voice)) == base_code)
    voice = asked if (asked := settings.get("synthesis_voice")) in voices else next(of_the_language, voices[0])
    is_multilingual = speaker.reader.about(speaker.voices[0]).language is None
    arguments = {"voice": voice, "speed": speed}
    arguments |= {"language": base_code} if is_multilingual and base_code in speaker.languages else {}
    # A screen shows all kinds of characters, and the words around one still have to be read.
    can_skip = "unknown_characters" in speaker.reader.settings_type.model_fields
    return arguments | ({"unknown_characters": "skip"} if can_skip else {})


def can_read(speaker: Speaker, voice: str, text: str) -> bool:
    with suppress(InputError):
        return bool(list(speaker.read(text, voice=voice)))
    return False


def volume(settings: Mapping[str, str]) -> float:
    """From 0 to 1. speech-dispatcher's default is its highest."""
    return (_number(settings, "volume", 1) + 1) / 2


def _number(settings: Mapping[str, str], name: str, default: float) -> float:
    """From -1 to 1."""
    with suppress(KeyError, ValueError):
        return min(max(int(settings[name]), -100), 100) / 100
    return default


def _by_name(character: str, settings: Mapping[str, str], can_read: Callable[[str], bool]) -> str:
    if not (character.isalnum() and can_read(character)):
        # speech-dispatcher has named the signs that its own dictionaries have, in the user's language.
        return unicodedata.name(character, "space").lower()
    capital = "capital " if character.isupper() and settings.get("cap_let_recogn") == "spell" else ""
    return f'{capital}<say-as interpret-as="characters">{character}</say-as>'


def _is_well_formed(text: str) -> bool:
    with suppress(InputError):
        return bool(ssml.START.match(text)) and ssml.stretches(text) is not None
    return False
