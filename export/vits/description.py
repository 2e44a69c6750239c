"""What tells a runtime how to feed a VITS graph: its JSON, its tokens, its metadata and its text probes."""

from pathlib import Path
from typing import Any

from voxkiln.runtime.engines.vits.engine import CONFIG
from voxkiln.runtime.engines.vits.reader import text_ids
from voxkiln.runtime.engines.vits.voice import Voice
from voxkiln.runtime.storage import write_json
from voxkiln.train.vits.architecture import Architecture

# eSpeak reads numbers out in the voice's own language, whatever that is.
NUMBERS = {"short": "7.", "sentence": "21, 365, 1948?"}
# For the few languages in which it has no numbers.
SYLLABLES = {"short": "ma.", "sentence": "sa lo mi, ta ne?"}


def with_speaker_names(voice: Voice, count: int) -> Voice:
    """The engine sends a speaker id exactly when the JSON names speakers."""
    speakers = (voice.speakers or {str(index): index for index in range(count)}) if count > 1 else {}
    return voice.model_copy(update={"speakers": speakers})


def sherpa_metadata(voice: Voice, speakers: int) -> dict[str, str]:
    return {
        "model_type": "vits",
        "comment": "piper",
        "language": voice.language,
        "voice": voice.phonemizer_language,
        "has_espeak": str(int(voice.phonemizer == "espeak")),
        "n_speakers": str(speakers),
        "sample_rate": str(voice.sample_rate),
    }


def write_description(voice: Voice, size: Architecture, out: Path) -> None:
    write_json(
        out / CONFIG,
        voice.as_piper_json(embedding_rows=size.symbols, speaker_count=size.speakers, hop_length=size.hop_length),
    )
    # sherpa-onnx exits on a symbol of two characters, and our front end never makes one.
    tokens = "".join(f"{symbol} {index}\n" for symbol, index in voice.symbols.items() if len(symbol) == 1)
    (out / "tokens.txt").write_text(tokens, encoding="utf-8", newline="\n")


def probe_texts(voice: Voice) -> dict[str, str]:
    if voice.phonemizer == "espeak":
        return NUMBERS if all(text_ids(voice, text) for text in NUMBERS.values()) else SYLLABLES
    letters = "".join(filter(str.isalnum, voice.symbols))
    return {"short": f"{letters[:3]}.", "sentence": f"{letters[:16]}, {letters[-16:]}?"}


def front_end_details(voice: Voice) -> dict[str, Any]:
    return {
        "phonemizer": voice.front_end().version,
        "text_probes": {text: text_ids(voice, text) for text in probe_texts(voice).values()},
    }
