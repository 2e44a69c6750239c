"""Write what a runtime needs to feed a VITS graph: the JSON, the tokens, the metadata and the text probes."""

from pathlib import Path
from typing import Any

from voxkiln.runtime.engines.vits.layout import CONFIG, TOKENS
from voxkiln.runtime.engines.vits.voice import Voice
from voxkiln.runtime.storage import write_json
from voxkiln.runtime.text.phonemizers import kind_of
from voxkiln.train.data.text_probes import text_probes
from voxkiln.train.vits.architecture import Architecture


def with_speaker_names(voice: Voice, count: int) -> Voice:
    """Name the speakers only if there are several, since the engine sends an id whenever the JSON has names."""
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


def write_description(voice: Voice, size: Architecture, out: Path) -> None:
    write_json(
        out / CONFIG,
        voice.as_piper_json(embedding_rows=size.symbols, speaker_count=size.speakers, hop_length=size.hop_length),
    )
    # sherpa-onnx exits on a symbol of two characters, and our front end never makes such a symbol.
    tokens = "".join(f"{symbol} {index}\n" for symbol, index in voice.symbols.items() if len(symbol) == 1)
    (out / TOKENS).write_text(tokens, encoding="utf-8", newline="\n")


def front_end_details(voice: Voice) -> dict[str, Any]:
    return {"phonemizer": voice.front_end().version, "text_probes": text_probes(voice)}
