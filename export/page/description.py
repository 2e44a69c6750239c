"""What the page needs to know of a bundle, with the front end's rules as data."""

import re
from collections.abc import Collection, Iterable
from importlib import resources
from typing import Any

from voxkiln.runtime import Speaker
from voxkiln.runtime.engines.kokoro.engine import KokoroEngine
from voxkiln.runtime.engines.kokoro.languages import language_of
from voxkiln.runtime.engines.kokoro.package import GRAPH_GAIN, MOST_SYMBOLS
from voxkiln.runtime.engines.vits.engine import ROUNDED_SHARE
from voxkiln.runtime.engines.vits.layout import config_file
from voxkiln.runtime.engines.vits.reader import LONGEST_SENTENCE, Reader
from voxkiln.runtime.engines.vits.voice import read_voice
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.text import espeak, inline, lexicon
from voxkiln.runtime.text.kokoro import EXTRAS, alphabetic
from voxkiln.runtime.text.language_codes import without_region
from voxkiln.runtime.text.nearest import nearest
from voxkiln.runtime.text.normaliser import rules
from voxkiln.runtime.text.phonemizers import Espeak
from voxkiln.runtime.text.piper_spelling import RESPELLINGS
from voxkiln.runtime.text.scripts import scripts_of

# Latin letters, the IPA, its modifiers and accents, Greek, and punctuation.
_SYMBOLS = [
    chr(point) for block in (range(0x21, 0x3D0), range(0x1D00, 0x1DC0), range(0x2010, 0x2030)) for point in block
]


def description(speaker: Speaker) -> dict[str, Any]:
    bundle = speaker.bundle
    family = _kokoro(speaker, speaker.engine) if isinstance(speaker.engine, KokoroEngine) else _vits(speaker)
    return {
        "name": bundle.manifest.release.name or bundle.manifest.source.get("name"),
        "family": bundle.manifest.family,
        "standIn": bundle.stand_in,
        "precision": bundle.manifest.precision,
        "sampleRate": speaker.sample_rate,
        "speed": bundle.manifest.speed,
        "licences": [licence.model_dump() for licence in bundle.manifest.licences],
        "lexicon": [[entry.word, entry.reading] for entry in speaker.lexicon.entries.values()],
        "patterns": {
            "token": lexicon.TOKEN,
            "pause": inline.PAUSE.pattern,
            "bracketed": inline.BRACKETED_WORDS.pattern,
        },
        # Larger ones stay in digits, for eSpeak.
        "numbers": {
            how.__name__: [how(str(number), "en") for number in range(100)] for how in (rules.cardinal, rules.ordinal)
        },
        **family,
    }


def _vits(speaker: Speaker) -> dict[str, Any]:
    voice = read_voice(speaker.bundle.file(config_file(speaker.bundle)))
    front_end = Reader(voice).front_end
    if isinstance(front_end, Espeak) and without_region(voice.language) not in (*EXTRAS, "cmn"):
        language = _language(speaker, voice.language, front_end.language, RESPELLINGS.get(front_end.language, ()), ())
    else:
        language = {"absent": f"Its text has to go through {voice.phonemizer} in Python."}
    trained = voice.trained
    return {
        "voices": [
            {"id": name, "language": voice.language, "speaker": voice.speakers.get(name)} for name in speaker.voices
        ],
        "languages": {voice.language: language},
        "symbols": voice.symbols,
        "nearest": _nearest(trained, front_end.modifiers),
        "longest": LONGEST_SENTENCE,
        "scales": [voice.noise_scale, voice.length_scale, voice.noise_w],
        "roundedShare": ROUNDED_SHARE,
    }


def _kokoro(speaker: Speaker, engine: KokoroEngine) -> dict[str, Any]:
    def language(code: str) -> dict[str, Any]:
        if code in EXTRAS:
            return {"absent": f"{EXTRAS[code]} needs dictionaries that run only in Python."}
        return _language(speaker, code, code, alphabetic.respelling(code), alphabetic.typed_respelling(code))

    return {
        "voices": [{"id": name, "language": language_of(name)} for name in speaker.voices],
        "languages": {code: language(code) for code in speaker.languages},
        "symbols": engine.package.vocabulary,
        "nearest": _nearest(engine.package.vocabulary, ""),
        "longest": MOST_SYMBOLS,
        "punctuation": alphabetic.PUNCTUATION.pattern,
        "gain": float(GRAPH_GAIN),
    }


def _language(
    speaker: Speaker, code: str, voice: str, respelling: Iterable[tuple[str, str]], typed: Iterable[tuple[str, str]]
) -> dict[str, Any]:
    return {
        "espeak": espeak.voice_for(voice),
        **rules.rule_set(code),
        "respelling": [[old, re.sub(r"\\(\d)", r"$\1", new)] for old, new in respelling],
        "typedRespelling": list(typed),
        "scripts": ["Latin", *sorted(script.title().replace("Cjk", "Han") for script in scripts_of(voice))],
        "example": _example(speaker, code),
    }


def _example(speaker: Speaker, code: str) -> dict[str, str] | None:
    """The page offers a language only if its own eSpeak reads this as ours does."""
    file = resources.files("voxkiln.configs") / "sentences" / f"{without_region(code)}.txt"
    text = file.read_text("utf-8").splitlines()[0] if file.is_file() else "21."
    try:
        return {"text": text, "phonemes": " ".join(line.phonemes or "" for line in speaker.read(text, language=code))}
    except InputError:
        return None


def _nearest(known: Collection[str], modifiers: str) -> dict[str, str | None]:
    """For each symbol that the voice lacks. None is a sound that has nothing near."""
    absent = (symbol for symbol in _SYMBOLS if symbol not in known)
    return {symbol: "" if symbol in modifiers else nearest(symbol, known, ipa=True) for symbol in absent}
