"""A voice's JSON: its symbols, language and defaults, in one form that Piper and phoonnx both read."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError, model_validator

from voxkiln.runtime.bundle.manifest import HIGHEST_SAMPLE_RATE
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.options import first_fault
from voxkiln.runtime.storage import read_json
from voxkiln.runtime.text.front_end import Phonemizer
from voxkiln.runtime.text.language_codes import normal_code
from voxkiln.runtime.text.phonemizers import AS_PHOONNX, WITH_DIACRITICS, phonemizer
from voxkiln.runtime.text.scripts import main_script

BLANK, START, END = RESERVED = ("_", "^", "$")
MOST_SPEAKERS, MOST_SYMBOLS, LARGEST_JSON_BYTES = 100_000, 100_000, 8_000_000
# The JSON key under which voxkiln stores the fields that other runtimes have no key for.
OWN_KEY = "voxkiln"
# Some checkpoints and bundles of format 1 hold words of their corpus under this key. They are never passed on.
CORPUS_WORDS = "probe_words"
_OWN_FIELDS = {"phonemizer", "phonemizer_version", "untrained", "script", "speed"}
# phoonnx's keys for the order of ids, with the values that are Piper's order.
_PIPER_ORDER = {
    **dict.fromkeys(("add_blank_char", "use_eos_bos", "blank_at_start", "blank_at_end"), True),
    **{"add_blank_word": False, "blank": BLANK, "bos": START, "eos": END},
}

_ONLY_IN_PIPER = {"pinyin": "g2pW", "japanese": "OpenJTalk's pitch accents", "thai": "TLTK", "hebrew": "Nakdimon"}

# Keys that are not copied from a source's JSON. None drops the whole key, and a set drops those inner keys.
_NOT_PASSED_ON: dict[str, set[str] | None] = {
    **dict.fromkeys(
        ("piper_version", "phoonnx_version", "engine", "engine_params", "hop_length", "lang_code", OWN_KEY)
    ),
    **dict.fromkeys(
        ("phoneme_type", "alphabet", "phonemizer_model", "phoneme_id_map", "phoneme_map", "vowel_clusters")
    ),
    **dict.fromkeys(("num_symbols", "num_speakers", "speaker_id_map", "default_speaker_id", "espeak", *_PIPER_ORDER)),
    # These name files.
    **dict.fromkeys(("diacritizer_model", "streaming")),
    "audio": {"sample_rate"},
    "language": {"code"},
    "inference": {"noise_scale", "length_scale", "noise_w", "add_diacritics"},
}


class Scales(BaseModel, frozen=True, allow_inf_nan=False):
    """A sentence's length, and with it the memory that it takes, grows with `length_scale` and `noise_w`."""

    noise_scale: float = Field(0.667, ge=0, le=2)
    length_scale: float = Field(1.0, ge=0.1, le=5)
    noise_w: float = Field(0.8, ge=0, le=2)


class Voice(Scales, frozen=True):
    sample_rate: int = Field(gt=0, le=HIGHEST_SAMPLE_RATE)
    # The language spoken, which may differ from the phonemizer's: some en-us voices use British phonemes.
    language: str
    phonemizer: str = "espeak"
    phonemizer_language: str
    # The version of the phonemizer that the voice was trained with, if that is known.
    phonemizer_version: str | None = None
    symbols: dict[str, Annotated[int, Field(ge=0, lt=MOST_SYMBOLS)]]
    # Symbols that have an id, but that training is not known to have met.
    untrained: str = ""
    # The writing system of the corpus. A voice records nothing else about the corpus's text.
    script: str = ""
    speakers: dict[str, Annotated[int, Field(ge=0, lt=MOST_SPEAKERS)]] = {}
    default_speaker: int = 0
    # The pace given at export. The JSON folds it into `length_scale` for other programs; here the two are separate.
    speed: float = Field(1.0, ge=0.25, le=4)
    # The fields of its JSON that say nothing about how to feed it.
    other_fields: dict[str, Any] = {}

    @model_validator(mode="before")
    @classmethod
    def _without_corpus_words(cls, fields: dict[str, Any]) -> dict[str, Any]:
        return fields | {"script": main_script(fields[CORPUS_WORDS])} if fields.get(CORPUS_WORDS) else fields

    def front_end(self) -> Phonemizer:
        return phonemizer(self.phonemizer, self.phonemizer_language)

    @property
    def trained(self) -> set[str]:
        """The symbols that the voice can say."""
        return self.symbols.keys() - {*RESERVED, *self.untrained}

    def ids(self, symbols: Iterable[str]) -> list[int]:
        """Start, then each known symbol, then end, with a blank after all but the last."""
        blank = self.symbols[BLANK]
        ids = [self.symbols[START], blank]
        for symbol in self.known(symbols):
            ids += (self.symbols[symbol], blank)
        return [*ids, self.symbols[END]]

    def known(self, symbols: Iterable[str]) -> str:
        return "".join(symbol for symbol in symbols if symbol in self.symbols and symbol not in RESERVED)

    def as_piper_json(self, *, embedding_rows: int, speaker_count: int, hop_length: int) -> dict[str, Any]:
        front_end, by_phoonnx = self.front_end(), AS_PHOONNX in self.phonemizer
        diacritics = {"add_diacritics": front_end.adds_diacritics} if self.states_diacritics else {}
        content: dict[str, Any] = {
            # phoonnx recognises the form by this key.
            "piper_version": "1.0.0",
            # phoonnx reads `add_diacritics` only if this key is present, but the key makes phoonnx 1.3 misread ids.
            **({"phoonnx_version": "1.0.0"} if diacritics else {}),
            "audio": {"sample_rate": self.sample_rate},
            "hop_length": hop_length,
            "language": {"code": piper_code(self.language)},
            "espeak": {"voice": self.espeak_voice},
            # phoonnx prefers this to `espeak.voice`, and reads a bare `en` as American.
            "lang_code": "en-gb" if self.phonemizer_language == "en" and not by_phoonnx else self.phonemizer_language,
            "phoneme_type": front_end.phoneme_type,
            "alphabet": front_end.alphabet,
            **({"phonemizer_model": front_end.variant} if front_end.variant else {}),
            "inference": {
                "noise_scale": self.noise_scale,
                "length_scale": self.length_scale / self.speed,
                "noise_w": self.noise_w,
                **diacritics,
            },
            "num_symbols": embedding_rows,
            "num_speakers": speaker_count,
            "speaker_id_map": self.speakers,
            "default_speaker_id": self.default_speaker,
            "phoneme_id_map": {symbol: [index] for symbol, index in self.symbols.items()},
            **({OWN_KEY: own} if (own := self.model_dump(include=_OWN_FIELDS, exclude_defaults=True)) else {}),
        }
        for key, value in self.other_fields.items():
            content[key] = content[key] | value if key in content else value
        return content

    @property
    def espeak_voice(self) -> str:
        """The eSpeak voice for Piper and sherpa-onnx. phoonnx maps a language to an eSpeak voice in its own way."""
        return self.front_end().espeak_voice if AS_PHOONNX in self.phonemizer else self.phonemizer_language

    @property
    def states_diacritics(self) -> bool:
        """Whether the JSON needs `add_diacritics`. Without that key, phoonnx adds diacritics in Arabic only."""
        as_phoonnx = AS_PHOONNX in self.phonemizer and self.phonemizer_language.startswith("ar")
        return self.phonemizer.endswith(WITH_DIACRITICS) or as_phoonnx


def follows_piper(content: dict[str, Any]) -> bool:
    """Whether our own front end feeds this voice as its makers' front end does."""
    if "phoneme_id_map" not in content or not _in_piper_order(content):
        return False
    return OWN_KEY in content or _phoneme_type(content) in ("espeak", "text", "graphemes")


def require_a_front_end(content: object, path: Path) -> None:
    if not isinstance(content, dict) or OWN_KEY in content or "phoonnx_version" in content:
        return
    if needed := _ONLY_IN_PIPER.get(kind := _phoneme_type(content)):
        raise InputError(
            f"{path}: a voice of phoneme_type {kind} was trained on what Piper makes with {needed}, which voxkiln "
            "lacks. Speak with it in piper-tts."
        )


def _in_piper_order(content: dict[str, Any]) -> bool:
    return content.get("engine") in (None, "piper", "phoonnx") and all(
        content.get(key) in (None, usual) for key, usual in _PIPER_ORDER.items()
    )


def _phoneme_type(content: dict[str, Any]) -> str:
    return str(content.get("phoneme_type") or "espeak").removeprefix("PhonemeType.").lower()


def _phonemizer_name(content: dict[str, Any]) -> str:
    kind = _phoneme_type(content)
    # phoonnx's config.json has `phoonnx_version`, and the JSON that it exports for Piper has `alphabet`.
    by_phoonnx = "phoonnx_version" in content or ("alphabet" in content and "piper_version" not in content)
    if kind == "graphemes" or (kind == "espeak" and by_phoonnx and content.get("engine") != "piper"):
        name = kind + AS_PHOONNX
    elif kind in ("espeak", "text"):
        name = "espeak" if kind == "espeak" else "graphemes"
    else:
        name = ":".join(filter(None, (kind, content.get("alphabet") or "ipa", content.get("phonemizer_model"))))
    return name + (WITH_DIACRITICS if content.get("inference", {}).get("add_diacritics") else "")


def _other_fields(content: dict[str, Any]) -> dict[str, Any]:
    others = {key: value for key, value in content.items() if key not in _NOT_PASSED_ON}
    for key, used in _NOT_PASSED_ON.items():
        if used and (rest := {name: value for name, value in content.get(key, {}).items() if name not in used}):
            others[key] = rest
    return others


def read_voice(path: Path) -> Voice:
    """Read Piper's form or phoonnx's."""
    content = read_json(path, LARGEST_JSON_BYTES)
    require_a_front_end(content, path)
    try:
        voice = _from_json(content)
    except KeyError as error:
        raise InputError(f"{path} lacks the key {error}. Use the JSON that came with the voice.") from None
    except ValidationError as error:
        raise InputError(f"{path} is not a voice description: {first_fault(error)}. Mend it.") from None
    except (TypeError, AttributeError, ValueError):
        raise InputError(f"{path} is not a Piper or phoonnx voice description.") from None
    if absent := [symbol for symbol in (BLANK, START, END) if symbol not in voice.symbols]:
        raise InputError(f"{path}: phoneme_id_map lacks {' '.join(absent)}. Use the JSON that came with the voice.")
    if content.get("vowel_clusters"):
        raise InputError(f"{path}: voices with vowel_clusters are not supported, since each symbol is one letter here.")
    if not _in_piper_order(content):
        raise InputError(
            f"{path}: this voice orders its ids unlike Piper. It can speak, but cannot be exported or used as base=."
        )
    try:
        voice.front_end()
    except InputError as error:
        raise type(error)(f"{path}, phoneme_type {_phoneme_type(content)}: {error}") from None
    return voice


def _from_json(content: dict[str, Any]) -> Voice:
    symbols = {}
    for symbol, ids in content["phoneme_id_map"].items():
        (symbols[symbol],) = ids if isinstance(ids, list) else [ids]
    own = {key: value for key, value in content.get(OWN_KEY, {}).items() if key in (*_OWN_FIELDS, CORPUS_WORDS)}
    own = {"phonemizer": _phonemizer_name(content), **own}
    spoken_as = content.get("espeak", {}).get("voice") or content["lang_code"]
    if AS_PHOONNX in own["phonemizer"]:
        spoken_as = normal_code(content.get("lang_code") or spoken_as)
    elif "/" in spoken_as:
        # eSpeak's voices can be named by their files, as in roa/fr.
        spoken_as = normal_code(spoken_as.rpartition("/")[2])
    language = content.get("language", {}).get("code") or content.get("lang_code") or spoken_as
    count = min(content.get("num_speakers") or 1, MOST_SPEAKERS)
    inference = content.get("inference", {})
    if "speed" in own:
        inference = inference | {"length_scale": round(inference["length_scale"] * own["speed"], 12)}
    return Voice(
        sample_rate=content["audio"]["sample_rate"],
        language=normal_code(language.rpartition("/")[2]),
        phonemizer_language=spoken_as,
        symbols=symbols,
        speakers=content.get("speaker_id_map") or {str(number): number for number in range(count) if count > 1},
        default_speaker=content.get("default_speaker_id") or 0,
        other_fields=_other_fields(content),
        **own,
        **{key: inference[key] for key in Scales.model_fields if key in inference},
    )


def piper_code(language: str) -> str:
    base_code, _, region = language.partition("-")
    return f"{base_code}_{region.upper()}" if len(region) == 2 else language
