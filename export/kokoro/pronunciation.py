"""The dictionaries that audio.cpp reads text with, taken from the libraries that voxkiln reads it with."""

import json
from collections.abc import Sequence
from pathlib import Path

import espeakng_loader

from voxkiln.runtime.engines.kokoro.audiocpp import UNIDIC_FILES, resources_for
from voxkiln.runtime.storage import files_under
from voxkiln.runtime.text.kokoro import EXTRAS


def as_json(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), sort_keys=True).encode()


def library_files(languages: Sequence[str]) -> dict[str, Path]:
    """The library files that are embedded unchanged. They include eSpeak's small settings file for every language."""
    needed = {name for language in languages for name in resources_for(language)}
    files: dict[str, Path] = {}
    if set(languages) - EXTRAS.keys():
        espeak = files_under(Path(espeakng_loader.get_data_path()))
        files |= {f"espeak-ng-data/{name}": path for name, path in espeak.items()}
    if "ja" in languages:
        from voxkiln.runtime.text.kokoro import japanese

        files |= {f"unidic/{name}": japanese.DICTIONARY / name for name in UNIDIC_FILES}
    return {name: path for name, path in files.items() if name in needed or "/lang/" in name}


def library_tables(languages: Sequence[str]) -> dict[str, bytes]:
    """The tables that the libraries hold as Python code, converted to audio.cpp's JSON."""
    return (_japanese() if "ja" in languages else {}) | (_mandarin() if "zh" in languages else {})


def _japanese() -> dict[str, bytes]:
    from voxkiln.runtime.text.kokoro import japanese, kana

    return {"g2p/ja.json": as_json({"kana": kana.SOUNDS, "words": sorted(japanese.phrases())})}


def _mandarin() -> dict[str, bytes]:
    from pypinyin.phrases_dict import phrases_dict
    from pypinyin.pinyin_dict import pinyin_dict

    from voxkiln.runtime.text.kokoro.mandarin import hmm, pinyin, segmenter, syllable_sounds

    characters = {chr(code): pinyin(chr(code))[0] for code in pinyin_dict}
    phrases = {phrase: pinyin(phrase) for phrase in phrases_dict}
    syllables = set(characters.values()).union(*phrases.values())
    tables = {
        "chars": characters,
        "phrases": phrases,
        "ipa": {syllable: sounds for syllable in syllables if (sounds := syllable_sounds(syllable))},
        "frequency": {word: count for word, count in segmenter().FREQ.items() if count},
        "total": segmenter().total,
    }
    return {"g2p/zh.json": as_json(tables | hmm())}
