"""What tells a runtime how to feed a VITS graph: its JSON, its tokens, its metadata and its text probes."""

import unicodedata
from importlib import resources
from itertools import islice
from pathlib import Path
from typing import Any

from voxkiln.runtime.console import warn
from voxkiln.runtime.engines.vits.layout import TOKENS
from voxkiln.runtime.engines.vits.reader import text_ids
from voxkiln.runtime.engines.vits.voice import Voice
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.storage import write_json
from voxkiln.runtime.text.language_codes import without_region
from voxkiln.runtime.text.phonemizers import kind_of
from voxkiln.runtime.text.scripts import script_of
from voxkiln.train.vits.architecture import Architecture

# eSpeak reads numbers out in the voice's own language, whatever that is.
NUMBERS = {"short": "7.", "sentence": "21, 365, 1948?"}
# For the few languages in which it has no numbers.
SYLLABLES = {"short": "ma.", "sentence": "sa lo mi, ta ne?"}
# Dates and linking sounds are where eSpeak's releases have differed.
DATE = "in the October 2023 call."
DRIFT_SENTENCES = 8
MADE_UP_WORDS, LETTERS_A_WORD = 24, 3
# Unicode has these scripts' rare letters first.
_COMMON_FROM = {"CJK": "一", "HANGUL": "가", "ARABIC": "ء"}


def with_speaker_names(voice: Voice, count: int) -> Voice:
    """The engine sends a speaker id exactly when the JSON names speakers."""
    speakers = (voice.speakers or {str(index): index for index in range(count)}) if count > 1 else {}
    return voice.model_copy(update={"speakers": speakers})


def sherpa_metadata(voice: Voice, speakers: int) -> dict[str, str]:
    return {
        "model_type": "vits",
        "comment": "piper",
        "language": voice.language,
        "voice": voice.espeak_voice,
        "has_espeak": str(int(kind_of(voice.phonemizer) == "espeak")),
        "n_speakers": str(speakers),
        "sample_rate": str(voice.sample_rate),
    }


def write_description(voice: Voice, size: Architecture, out: Path, model_file: str) -> None:
    write_json(
        out / f"{model_file}.json",
        voice.as_piper_json(embedding_rows=size.symbols, speaker_count=size.speakers, hop_length=size.hop_length),
    )
    # sherpa-onnx exits on a symbol of two characters, and our front end never makes one.
    tokens = "".join(f"{symbol} {index}\n" for symbol, index in voice.symbols.items() if len(symbol) == 1)
    (out / TOKENS).write_text(tokens, encoding="utf-8", newline="\n")


def probe_texts(voice: Voice) -> dict[str, str]:
    """Two texts that the voice can say, for the probes of its graph."""
    letters = "".join(symbol for symbol in voice.symbols if symbol.isalnum() and len(symbol) == 1)
    spelt = {"short": f"{letters[:3]}.", "sentence": f"{letters[:16]}, {letters[-16:]}?"}
    words = _made_up_words(voice) or [""]
    own = {"short": f"{words[0]}.", "sentence": f"{' '.join(words[:6])}?"}
    choices = (spelt,) if kind_of(voice.phonemizer) in ("graphemes", "phonemes") else (NUMBERS, own, SYLLABLES, spelt)
    for texts in choices:
        if all(_readable(voice, text) for text in texts.values()):
            return texts
    raise InputError(f"The phonemizer {voice.phonemizer} gives no symbols for any probe text in {voice.language}.")


def front_end_details(voice: Voice) -> dict[str, Any]:
    version = voice.front_end().version
    if voice.phonemizer_version not in (None, version):
        warn(f"the voice was trained with {voice.phonemizer_version}, but this is {version}")
    built_in = resources.files("voxkiln.configs") / "sentences" / f"{without_region(voice.language)}.txt"
    sentences = built_in.read_text("utf-8").splitlines()[:DRIFT_SENTENCES] if built_in.is_file() else []
    texts = [*probe_texts(voice).values(), " ".join(_made_up_words(voice)), DATE, *sentences]
    return {
        "phonemizer": version,
        "text_probes": {text: text_ids(voice, text) for text in texts if _readable(voice, text)},
    }


def _made_up_words(voice: Voice) -> list[str]:
    """In the script of its corpus. Real words of that would give away names and numbers."""
    points = map(chr, range(ord(_COMMON_FROM.get(voice.script, "a")), 0x20000))
    letters = (c for c in points if unicodedata.category(c) in ("Ll", "Lo") and script_of(c) == voice.script)
    alphabet = "".join(islice(letters, MADE_UP_WORDS * LETTERS_A_WORD)) if voice.script else ""
    words = (alphabet[start : start + LETTERS_A_WORD] for start in range(0, len(alphabet), LETTERS_A_WORD))
    return [word for word in words if _readable(voice, word)]


def _readable(voice: Voice, text: str) -> bool:
    try:
        return any(map(str.isalnum, "".join(voice.front_end().sentences(text))))
    except InputError:
        return False
