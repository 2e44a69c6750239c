"""The model spec that audio.cpp reads from the file: what the model offers, and where its parts are."""

import json
from pathlib import Path
from typing import Any

from voxkiln.runtime.engines.kokoro.audiocpp import ARCHITECTURE
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.storage import read_json
from voxkiln.runtime.text.kokoro.languages import defaults_first, languages_of

# The commit of 0xShug0/audio.cpp whose Kokoro spec has the fields and options written here. Its schema changes.
AUDIOCPP_REVISION = "08b20141009db2458817e3e4ec051a9468aa96a0"


def _option(name: str, kind: str, description: str, **limits: object) -> dict[str, object]:
    return {"name": name, "type": kind, "description": description, "required": False, **limits}


_MODES = ["fixed", "tiered", "grow", "double"]
# audio.cpp refuses an option that the spec does not declare.
_REQUEST = [
    _option("language", "string", "The text's language, which has to be the voice's."),
    _option("seed", "int", "Fixes the decoder's noise.", min=0),
    _option("speed", "float", "Above 1 is faster.", min=0.01, default=1.0),
    _option("text_chunk_size", "int", "Longer text is cut at this many code points.", min=32, default=240),
    _option("phonemes", "string_list", "Kokoro's symbols to speak in place of the text, an entry for each piece."),
    _option("return_timestamps", "bool", "Also say when each group of symbols is spoken.", default=False),
]
_SESSION = [
    _option("weight_type", "enum", "How matrices are held in memory.", preset="weight_type_full", default="native"),
    _option("conv_weight_type", "enum", "How kernels are held in memory.", preset="weight_type_conv", default="native"),
    _option("weight_context_mb", "int", "MiB set aside for loading the weights.", min=1, default=512),
    _option("predictor_duration_graph_mb", "int", "MiB for the graph that predicts durations.", min=1, default=384),
    _option("predictor_text_graph_mb", "int", "MiB for the graph that encodes the text.", min=1, default=256),
    _option("predictor_tail_graph_mb", "int", "MiB for the rest of the predictor.", min=1, default=640),
    _option("graph_capacity_mode", "enum", "How graphs are sized for longer input.", values=_MODES, default="fixed"),
    _option("max_input_tokens", "int", "The most symbols that the predictor is built for.", min=1),
    _option("pre_tail_tokens", "int", "Build the predictor's tail ahead for this many symbols.", min=0, default=0),
]


def own_spec(file_name: str, precision: str, voices: list[str]) -> str:
    package = f"kokoro_{precision}"
    spec: dict[str, Any] = {
        "schema_version": 1,
        "family": ARCHITECTURE,
        "display_name": "Kokoro",
        "description": "Kokoro text-to-speech, exported by voxkiln.",
        "category": "tts",
        "status": "community",
        "tasks": ["tts"],
        "modes": ["offline"],
        "languages": languages_of(voices),
        "runtime": {"tags": ["gguf"]},
        "capabilities": {"tts": ["built_in_voices", "long_form"]},
        "options": {"request": _REQUEST, "session": _SESSION, "load": []},
        "package_defaults": {"download": {"kind": "unsupported", "reason": "This file was built locally."}},
        "packages": [
            {
                "id": package,
                "display_name": f"Kokoro {precision.upper()}",
                "default": True,
                "format": "gguf",
                "precision": precision,
                "target_directory": "Kokoro",
                "files": [file_name],
            }
        ],
        "dependencies": [],
        "ui": {
            "recommended_package": package,
            "tags": ["TTS", "GGUF"],
            "builtin_voices": sorted(voices),
            "default_voice": defaults_first(voices)[0],
            "docs": [],
        },
        "sources": [
            {
                "format": "gguf",
                "roots": {"model": ".", "weights": "$gguf"},
                "files": {
                    "config": "model:config.json",
                    "voices": "model:voices.json",
                    "vocabulary": "model:vocab.tsv",
                },
                "tensors": {"weights": {"source": "weights:", "prefix": "kokoro"}},
            }
        ],
    }
    return json.dumps(spec, indent=2)


def given_spec(path: Path) -> str:
    spec = read_json(path)
    if not isinstance(spec, dict) or spec.get("family") != ARCHITECTURE:
        raise InputError(f'model_spec={path} has no "family": "{ARCHITECTURE}". Give audio.cpp\'s Kokoro spec.')
    return json.dumps(spec, indent=2)
