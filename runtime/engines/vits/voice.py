"""A voice's JSON: its symbols, language and defaults, in one form that Piper and phoonnx both read."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from voxkiln.runtime.errors import InputError
from voxkiln.runtime.options import first_fault
from voxkiln.runtime.storage import read_json
from voxkiln.runtime.text.front_end import Phonemizer
from voxkiln.runtime.text.language_codes import normal_code
from voxkiln.runtime.text.phonemizers import phonemizer

BLANK, START, END = RESERVED = ("_", "^", "$")
MOST_SPEAKERS = 100_000
# Holds what other runtimes have no key for.
OWN_KEY = "voxkiln"
_OWN_FIELDS = {"phonemizer", "phonemizer_version", "untrained", "probe_words"}
# phoonnx's keys for the order of ids, with the values that are Piper's order.
_PIPER_ORDER = {
    **dict.fromkeys(("add_blank_char", "use_eos_bos", "blank_at_start", "blank_at_end"), True),
    **{"add_blank_word": False, "blank": BLANK, "bos": START, "eos": END},
}


class Voice(BaseModel, frozen=True):
    sample_rate: int = Field(gt=0)
    # What it speaks, which may differ from the phonemizer's: some en-us voices use British phonemes.
    language: str
    phonemizer: str = "espeak"
    phonemizer_language: str
    # The one that it was trained with, if that is known.
    phonemizer_version: str | None = None
    symbols: dict[str, int]
    # Symbols that have an id, but that training is not known to have met.
    untrained: str = ""
    # Words in its language, on which a change in the phonemizer would show.
    probe_words: str = ""
    speakers: dict[str, int] = {}
    default_speaker: int = 0
    noise_scale: float = 0.667
    length_scale: float = 1.0
    noise_w: float = 0.8

    def front_end(self) -> Phonemizer:
        return phonemizer(self.phonemizer, self.phonemizer_language)

    def ids(self, symbols: Iterable[str]) -> list[int]:
        """Start, then each known symbol, then end, with a blank after all but the last."""
        blank = self.symbols[BLANK]
        ids = [self.symbols[START], blank]
        for symbol in symbols:
            if symbol in self.symbols and symbol not in RESERVED:
                ids += (self.symbols[symbol], blank)
        return [*ids, self.symbols[END]]

    def as_piper_json(self, *, embedding_rows: int, speaker_count: int, hop_length: int) -> dict[str, Any]:
        front_end = self.front_end()
        return {
            # phoonnx recognises the form by this key, and misreads the ids if it sees `phoonnx_version`.
            "piper_version": "1.0.0",
            "audio": {"sample_rate": self.sample_rate},
            "hop_length": hop_length,
            "language": {"code": _piper_code(self.language)},
            "espeak": {"voice": self.phonemizer_language},
            # phoonnx prefers this to `espeak.voice`, and reads a bare `en` as American.
            "lang_code": "en-gb" if self.phonemizer_language == "en" else self.phonemizer_language,
            "phoneme_type": front_end.phoneme_type,
            "alphabet": front_end.alphabet,
            **({"phonemizer_model": front_end.variant} if front_end.variant else {}),
            "inference": {
                "noise_scale": self.noise_scale,
                "length_scale": self.length_scale,
                "noise_w": self.noise_w,
            },
            "num_symbols": embedding_rows,
            "num_speakers": speaker_count,
            "speaker_id_map": self.speakers,
            "default_speaker_id": self.default_speaker,
            "phoneme_id_map": {symbol: [index] for symbol, index in self.symbols.items()},
            **({OWN_KEY: own} if (own := self.model_dump(include=_OWN_FIELDS, exclude_defaults=True)) else {}),
        }


def follows_piper(content: dict[str, Any]) -> bool:
    """Whether our own front end feeds this voice as its makers' does."""
    if "phoneme_id_map" not in content or not _in_piper_order(content):
        return False
    return OWN_KEY in content or _phoneme_type(content) in ("espeak", "text")


def _in_piper_order(content: dict[str, Any]) -> bool:
    return content.get("engine") in (None, "piper", "phoonnx") and all(
        content.get(key) in (None, usual) for key, usual in _PIPER_ORDER.items()
    )


def _phoneme_type(content: dict[str, Any]) -> str:
    return str(content.get("phoneme_type") or "espeak").removeprefix("PhonemeType.").lower()


def _phonemizer_name(content: dict[str, Any]) -> str:
    kind = _phoneme_type(content)
    if kind in ("espeak", "text", "graphemes"):
        return "espeak" if kind == "espeak" else "graphemes"
    return ":".join(filter(None, (kind, content.get("alphabet") or "ipa", content.get("phonemizer_model"))))


def read_voice(path: Path) -> Voice:
    """Read Piper's form or phoonnx's."""
    content = read_json(path)
    try:
        voice = _from_json(content)
    except KeyError as error:
        raise InputError(f"{path} lacks the key {error}. Use the JSON that came with the voice.") from None
    except ValidationError as error:
        raise InputError(f"{path} is not a voice description: {first_fault(error)}.") from None
    except (TypeError, AttributeError, ValueError):
        raise InputError(f"{path} is not a Piper or phoonnx voice description.") from None
    if absent := [symbol for symbol in (BLANK, START, END) if symbol not in voice.symbols]:
        raise InputError(f"{path}: phoneme_id_map lacks {' '.join(absent)}. Use the JSON that came with the voice.")
    if content.get("vowel_clusters"):
        raise InputError(f"{path}: voices with vowel_clusters are not supported, since each symbol is one letter here.")
    if not _in_piper_order(content):
        raise InputError(
            f"{path}: this voice orders its ids unlike Piper. It can speak, but not be exported or a base."
        )
    try:
        voice.front_end()
    except InputError as error:
        raise InputError(f"{path}, phoneme_type {_phoneme_type(content)}: {error}") from None
    return voice


def _from_json(content: dict[str, Any]) -> Voice:
    symbols = {}
    for symbol, ids in content["phoneme_id_map"].items():
        (symbols[symbol],) = ids if isinstance(ids, list) else [ids]
    spoken_as = content.get("espeak", {}).get("voice") or content["lang_code"]
    language = content.get("language", {}).get("code") or content.get("lang_code") or spoken_as
    own = {key: value for key, value in content.get(OWN_KEY, {}).items() if key in _OWN_FIELDS}
    count = min(content.get("num_speakers") or 1, MOST_SPEAKERS)
    inference = content.get("inference", {})
    return Voice(
        sample_rate=content["audio"]["sample_rate"],
        language=normal_code(language),
        phonemizer_language=spoken_as,
        symbols=symbols,
        speakers=content.get("speaker_id_map") or {str(number): number for number in range(count) if count > 1},
        default_speaker=content.get("default_speaker_id") or 0,
        **{"phonemizer": _phonemizer_name(content), **own},
        **{key: inference[key] for key in ("noise_scale", "length_scale", "noise_w") if key in inference},
    )


def _piper_code(language: str) -> str:
    family, _, region = language.partition("-")
    return f"{family}_{region.upper()}" if len(region) == 2 else language
