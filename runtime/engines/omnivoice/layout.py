"""What the exporter and the engine agree on: file names, tensor names and sizes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import NonNegativeInt, PositiveInt

from voxkiln.runtime.bundle.manifest import MANIFEST, Bundle, Details
from voxkiln.runtime.errors import InputError

SAMPLE_RATE, HOP_LENGTH, FRAME_RATE = 24000, 960, 25
# The rows of the rotary tables.
POSITIONS = 4096
# The most text and audio in one pass. Attention has an fp32 score for each of 16 heads and each pair of positions,
# and the scores have to fit WebGPU's default limit of 128 MiB for a binding.
LONGEST_PASS = 1448
TOKENIZER, HEAD, TEXT_TABLE = "tokenizer.json", "head.onnx", "text_embeddings.npy"
TOKENIZER_CONFIG, BRIDGE_CONFIG = "tokenizer_config.json", "omnivoice-config.json"
# The embedding tables. A prompt uses only some of their rows.
EMBEDDINGS = {"text": "llm.embed_tokens.weight", "codes": "audio_embeddings.weight"}
# A value inside the lean head, which only verification reads.
HEAD_LOGITS = "logits"
FLOAT_TYPES = {"fp16": np.float16, "fp32": np.float32}

# [codebooks, frames]
Codes = NDArray[np.int64]


@dataclass(frozen=True)
class FileNames:
    backbone: str
    decoder: str
    encoder: str

    @property
    def data_list(self) -> str:
        """Where the bridge finds the names of the backbone's weight files."""
        return self.backbone.replace(".onnx", "-manifest.json")


def file_names(format: str, precision: str) -> FileNames:
    if format == "lean":
        return FileNames("backbone.onnx", "decoder.onnx", "encoder.onnx")
    return FileNames(
        f"omnivoice-main-kv-{precision}-b1.onnx", "omnivoice-decoder-webgpu.onnx", "omnivoice-encoder-fixed.onnx"
    )


def graph_files(bundle: Bundle, name: str) -> list[str]:
    """A graph's own file, then the files that hold its weights."""
    stem = name.removesuffix(".onnx")
    return [name, *(file for file in bundle.manifest.files if file.startswith(stem) and file.endswith("_data"))]


def graph_path(bundle: Bundle, name: str) -> Path:
    """The path of a graph whose files are all present and whole."""
    paths = [bundle.file(file) for file in graph_files(bundle, name)]
    return paths[0]


def cache_slots(layers: int) -> list[str]:
    """What follows `past_` and `present_` in the backbone's tensor names, in their order."""
    return [f"{kind}_{index}" for kind in ("key", "value") for index in range(layers)]


class OmniVoiceDetails(Details):
    layers: PositiveInt
    cache_heads: PositiveInt
    head_size: PositiveInt
    text_vocabulary: PositiveInt
    codebooks: PositiveInt
    mask_id: PositiveInt
    refresh: NonNegativeInt

    @classmethod
    def of(cls, bundle: Bundle) -> Self:
        if bundle.manifest.format not in ("lean", "bridge") or bundle.manifest.precision not in FLOAT_TYPES:
            path = bundle.folder / MANIFEST
            raise InputError(f"{path} describes {bundle.label}, which this voxkiln does not know. Upgrade it.")
        return super().of(bundle)
