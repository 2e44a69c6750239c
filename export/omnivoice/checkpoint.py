"""A folder in the layout of k2-fsa/OmniVoice, checked in full before any weight is read."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import ml_dtypes  # noqa: F401 - teaches numpy bfloat16, in which fine-tunes are often saved
import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from voxkiln.export.omnivoice.architecture import CodecConfig, ModelConfig
from voxkiln.export.omnivoice.tensors import Shapes, codec_shapes, model_shapes
from voxkiln.runtime.engines.omnivoice.layout import TOKENIZER, TOKENIZER_CONFIG
from voxkiln.runtime.engines.omnivoice.prompt import Prompter
from voxkiln.runtime.errors import InputError, first_line
from voxkiln.runtime.options import read_as

CONFIG, WEIGHTS, CODEC = "config.json", "model.safetensors", "audio_tokenizer"
CODEC_CONFIG, CODEC_WEIGHTS = f"{CODEC}/{CONFIG}", f"{CODEC}/{WEIGHTS}"
MODEL_FILES = (CONFIG, TOKENIZER, TOKENIZER_CONFIG, WEIGHTS)


def require_files(folder: Path, names: Sequence[str]) -> None:
    if missing := [name for name in names if not (folder / name).is_file()]:
        raise InputError(f"{folder} lacks {', '.join(missing)}. Give a whole copy of the OmniVoice checkpoint.")


@dataclass(frozen=True)
class Weights:
    path: Path
    shapes: Shapes

    def __getitem__(self, name: str) -> NDArray[np.float32]:
        # Opened for each tensor, so that the pages of those already read do not add up in memory.
        with safe_open(self.path, "numpy") as file:
            tensor: NDArray[np.float32] = file.get_tensor(name).astype(np.float32, copy=False)
        if not np.isfinite(tensor).all():
            raise InputError(f"{name} in {self.path.name} has values that are not finite. Use another checkpoint.")
        return tensor

    @property
    def parameters(self) -> int:
        return sum(map(math.prod, self.shapes.values()))

    def check(self) -> None:
        try:
            with safe_open(self.path, "numpy") as file:
                found = {name: tuple(file.get_slice(name).get_shape()) for name in file.keys()}  # noqa: SIM118
        except SafetensorError as error:
            raise InputError(f"{self.path} is damaged ({first_line(error)}). Download it again.") from None
        if missing := [name for name in self.shapes if name not in found]:
            more = f" and {len(missing) - 1} more" if missing[1:] else ""
            raise InputError(f"{self.path} lacks the tensor {missing[0]}{more}. Give a complete OmniVoice checkpoint.")
        for name, shape in self.shapes.items():
            if found[name] != shape:
                raise InputError(
                    f"{name} in {self.path} has shape {list(found[name])}, where {CONFIG} implies {list(shape)}. "
                    "Give the two files of one checkpoint."
                )


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    config: ModelConfig
    codec_config: CodecConfig
    weights: Weights
    codec_weights: Weights
    prompter: Prompter

    @classmethod
    def open(cls, folder: Path, codec_folder: Path | None = None) -> "Checkpoint":
        """`codec_folder` is for a checkpoint that has no codec of its own."""
        codec_folder = codec_folder or folder / CODEC
        require_files(folder, MODEL_FILES)
        require_files(codec_folder, (CONFIG, WEIGHTS))
        what = "an OmniVoice config that voxkiln can export"
        config, codec = read_as(ModelConfig, folder / CONFIG, what), read_as(CodecConfig, codec_folder / CONFIG, what)
        if codec.codebook_size != config.audio_mask_id:
            raise InputError(
                f"The codec in {codec_folder} has {codec.codebook_size} codes, and the model expects "
                f"{config.audio_mask_id}. Give the codec that the model was trained with."
            )
        weights = Weights(folder / WEIGHTS, model_shapes(config))
        codec_weights = Weights(codec_folder / WEIGHTS, codec_shapes(codec, config.num_audio_codebook))
        weights.check()
        codec_weights.check()
        prompter = Prompter(folder / TOKENIZER, config.llm_config.vocab_size)
        return cls(folder, config, codec, weights, codec_weights, prompter)
