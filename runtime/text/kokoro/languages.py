"""Kokoro's languages and voices. A voice's first letter is its language, and its second is f or m."""

import re
from collections.abc import Iterable

from voxkiln.runtime.errors import unknown
from voxkiln.runtime.text.language_codes import normal_code, without_region

LANGUAGES = {
    "a": "en-us",
    "b": "en-gb",
    "e": "es",
    "f": "fr-fr",
    "h": "hi",
    "i": "it",
    "j": "ja",
    "p": "pt-br",
    "z": "zh",
}
VOICE_NAME = re.compile(rf"[{''.join(LANGUAGES)}][fm]_\w+", re.ASCII)
_PUBLISHED = {
    "af": "heart alloy aoede bella jessica kore nicole nova river sarah sky",
    "am": "adam echo eric fenrir liam michael onyx puck santa",
    "bf": "emma alice isabella lily",
    "bm": "daniel fable george lewis",
    "ef": "dora",
    "em": "alex santa",
    "ff": "siwis",
    "hf": "alpha beta",
    "hm": "omega psi",
    "if": "sara",
    "im": "nicola",
    "jf": "alpha gongitsune nezumi tebukuro",
    "jm": "kumo",
    "pf": "dora",
    "pm": "alex santa",
    "zf": "xiaobei xiaoni xiaoxiao xiaoyi",
    "zm": "yunjian yunxi yunxia yunyang",
}
# Each language's default comes first.
PUBLISHED_VOICES = tuple(f"{prefix}_{name}" for prefix, names in _PUBLISHED.items() for name in names.split())


def language_of(voice: str) -> str:
    return LANGUAGES[voice[0]]


def defaults_first(voices: Iterable[str]) -> list[str]:
    rank = {voice: index for index, voice in enumerate(PUBLISHED_VOICES)}
    return sorted(voices, key=lambda voice: (voice[0], rank.get(voice, len(rank)), voice))


def languages_of(voices: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(map(language_of, sorted(voices))))


def languages_meant(code: str) -> list[str]:
    """`en_GB` is British English, `en` is both kinds, and `es-MX` is the only Spanish there is."""
    code = normal_code(code)
    if code in LANGUAGES.values():
        return [code]
    base_code = without_region(code).replace("cmn", "zh")
    if found := [language for language in LANGUAGES.values() if without_region(language) == base_code]:
        return found
    raise unknown("language", code, LANGUAGES.values())
