"""What the exporter and the engine agree on: file names, tensor names and sizes."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, NonNegativeInt, PositiveInt, ValidationError

from voxkiln.runtime.bundle.manifest import MANIFEST, Bundle
from voxkiln.runtime.errors import InputError, damaged
from voxkiln.runtime.options import first_fault

SAMPLE_RATE, HOP_LENGTH, FRAME_RATE = 24000, 960, 25
# The rows of the rotary tables, and so the most text and audio that one pass can hold.
POSITIONS = 4096
TOKENIZER, HEAD, TEXT_TABLE = "tokenizer.json", "head.onnx", "text_embeddings.npy"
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


def file_names(format: str, precision: str) -> FileNames:
    if format == "lean":
        return FileNames("backbone.onnx", "decoder.onnx", "encoder.onnx")
    return FileNames(
        f"omnivoice-main-kv-{precision}-b1.onnx", "omnivoice-decoder-webgpu.onnx", "omnivoice-encoder-fixed.onnx"
    )


def graph_files(bundle: Bundle, name: str) -> list[str]:
    """A graph's own file, then those of its weights."""
    stem = name.removesuffix(".onnx")
    return [name, *(file for file in bundle.manifest.files if file.startswith(stem) and file.endswith("_data"))]


def graph_path(bundle: Bundle, name: str) -> Path:
    """The path of a graph whose files are all present and whole."""
    paths = [bundle.file(file) for file in graph_files(bundle, name)]
    return paths[0]


def cache_slots(layers: int) -> list[str]:
    """What follows `past_` and `present_` in the backbone's tensor names, in their order."""
    return [f"{kind}_{index}" for kind in ("key", "value") for index in range(layers)]


class Details(BaseModel):
    """The manifest's `details`."""

    layers: PositiveInt
    cache_heads: PositiveInt
    head_size: PositiveInt
    text_vocabulary: PositiveInt
    codebooks: PositiveInt
    mask_id: PositiveInt
    refresh: NonNegativeInt

    @classmethod
    def of(cls, bundle: Bundle) -> "Details":
        manifest, path = bundle.manifest, bundle.folder / MANIFEST
        if manifest.format not in ("lean", "bridge") or manifest.precision not in FLOAT_TYPES:
            raise InputError(f"{path} describes {bundle.label}, which this voxkiln does not know. Upgrade it.")
        try:
            return cls.model_validate(manifest.details)
        except ValidationError as error:
            raise damaged(path, f"in details, {first_fault(error)}") from None
