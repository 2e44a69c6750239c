"""A voice's JSON: its symbols, language and defaults, in one form that Piper and phoonnx both read."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from voxkiln.runtime.errors import InputError
from voxkiln.runtime.storage import read_json
from voxkiln.runtime.text.phonemizers import PHONEMIZERS, Phonemizer, phonemizer

BLANK, START, END = "_", "^", "$"
_PHONEMIZER_NAMES = {kind.phoneme_type: name for name, kind in PHONEMIZERS.items()}


class Voice(BaseModel, frozen=True):
    sample_rate: int = Field(gt=0)
    # What it speaks, which may differ from the phonemizer's: some en-us voices use British phonemes.
    language: str
    phonemizer: str = "espeak"
    phonemizer_language: str
    symbols: dict[str, int]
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
            if symbol in self.symbols:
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
        }


def read_voice(path: Path) -> Voice:
    """Read Piper's form or phoonnx's."""
    content = read_json(path)
    try:
        voice = _from_json(content)
    except KeyError as error:
        raise InputError(f"{path} lacks the key {error}. Use the JSON that came with the voice.") from None
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f"{path}: {'.'.join(map(str, fault['loc']))}: {fault['msg']}.") from None
    except (TypeError, AttributeError, ValueError):
        raise InputError(f"{path} is not a Piper or phoonnx voice description.") from None
    if absent := [symbol for symbol in (BLANK, START, END) if symbol not in voice.symbols]:
        raise InputError(f"{path}: phoneme_id_map lacks {' '.join(absent)}. Use the JSON that came with the voice.")
    if content.get("vowel_clusters"):
        raise InputError(f"{path}: voices with vowel_clusters are not supported, since each symbol is one letter here.")
    if voice.phonemizer not in PHONEMIZERS:
        supported = " and ".join(_PHONEMIZER_NAMES)
        raise InputError(f"{path}: phoneme_type {voice.phonemizer} is not supported, only {supported}.")
    return voice


def _from_json(content: dict[str, Any]) -> Voice:
    symbols = {}
    for symbol, ids in content["phoneme_id_map"].items():
        (symbols[symbol],) = ids if isinstance(ids, list) else [ids]
    spoken_as = content.get("espeak", {}).get("voice") or content["lang_code"]
    language = content.get("language", {}).get("code") or content.get("lang_code") or spoken_as
    kind = (content.get("phoneme_type") or "espeak").removeprefix("PhonemeType.").lower()
    inference = content.get("inference", {})
    return Voice(
        sample_rate=content["audio"]["sample_rate"],
        language=language.lower().replace("_", "-"),
        phonemizer=_PHONEMIZER_NAMES.get(kind, kind),
        phonemizer_language=spoken_as,
        symbols=symbols,
        speakers=content.get("speaker_id_map") or {},
        default_speaker=content.get("default_speaker_id") or 0,
        **{key: inference[key] for key in ("noise_scale", "length_scale", "noise_w") if key in inference},
    )


def _piper_code(language: str) -> str:
    family, _, region = language.partition("-")
    return f"{family}_{region.upper()}" if len(region) == 2 else language
