"""CrispASR's layout: a GGUF with weight norm folded and short tensor names, and one more GGUF for each voice."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxkiln.runtime.bundle.gguf_file import GgufFile
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.engines.kokoro.package import (
    MOST_SYMBOLS,
    SAMPLE_RATE,
    STYLE_WIDTH,
    GgufPackage,
    Shapes,
    Styles,
    styles_from,
)
from voxkiln.runtime.verification.consistency import SOURCE, StatedValues

ARCHITECTURE, VOICE_ARCHITECTURE, VOICE_TENSOR = "kokoro", "kokoro-voice", "voice.pack"
# CrispASR reads this tensor as raw F16 whatever its type. Any other type loads, and turns all speech into a buzz.
HARMONIC_MIX = "dec.gen.m_source.weight"
# The GGUF keys that hold one size each, without their prefix `kokoro.`.
SIZE_KEYS = (
    *("dim_in", "hidden_dim", "style_dim", "max_conv_dim", "max_dur", "n_token", "n_mels", "n_layer"),
    *("text_encoder_kernel_size", "sample_rate", "vocab_size"),
    *(f"istft.{key}" for key in ("init_channel", "n_fft", "hop_size", "resblock_n_dilations")),
    *(f"plbert.{key}" for key in ("embedding_size", "hidden_size", "num_hidden_layers", "num_attention_heads")),
    *(f"plbert.{key}" for key in ("intermediate_size", "max_position_embeddings", "vocab_size")),
)
# The GGUF keys that hold lists, without their prefix `kokoro.istft.`.
LIST_KEYS = ("upsample_rates", "upsample_kernel_sizes", "resblock_kernel_sizes", "resblock_dilation_sizes")
# These patterns, applied in order, turn the makers' tensor names into CrispASR's.
_RENAMES = (
    (r"embeddings\.word_embeddings", "embd.tok"),
    (r"embeddings\.position_embeddings", "embd.pos"),
    (r"embeddings\.token_type_embeddings", "embd.tt"),
    (r"embeddings\.LayerNorm", "embd.ln"),
    (r"encoder\.embedding_hidden_mapping_in", "embd_proj"),
    (r"encoder\.albert_layer_groups\.0\.albert_layers\.0\.", ""),
    (r"attention\.([qkv])\w+", r"attn_\1"),
    (r"attention\.dense", "attn_o"),
    (r"attention\.LayerNorm", "attn_ln"),
    (r"ffn\.", "ffn_up."),
    ("ffn_output", "ffn_down"),
    ("full_layer_layer_norm", "ffn_ln"),
    ("^bert_encoder", "bert_proj"),
    ("^predictor", "pred"),
    (r"duration_proj\.linear_layer", "dur_proj"),
    ("^decoder", "dec"),
    ("generator", "gen"),
    (r"asr_res\.0", "asr_res"),
    (r"\.l_linear", ""),
    (r"norm(\d)\.fc", r"adain\1"),
    (r"\.fc\.", "."),
    (r"^text_encoder\.embedding", "text_enc.embd"),
    ("^text_encoder", "text_enc"),
    (r"(cnn\.\d+)\.0", r"\1.conv"),
    (r"(cnn\.\d+)\.1", r"\1.ln"),
)


def stored_name(name: str) -> str:
    for pattern, replacement in _RENAMES:
        name = re.sub(pattern, replacement, name)
    return re.sub(r"text_encoder\.lstms\.(\d+)", _duration_layer, name)


def _duration_layer(match: re.Match[str]) -> str:
    layer, is_norm = divmod(int(match.group(1)), 2)
    return f"dur_enc.{layer}.{'adaln' if is_norm else 'lstm'}"


def _in_config(config: dict[str, Any], key: str) -> Any:
    """The value that the makers' config.json gives for a GGUF key. `key` lacks the prefix `kokoro.`."""
    generator, (section, _, name) = config["istftnet"], key.rpartition(".")
    if name in (
        derived := {
            "sample_rate": SAMPLE_RATE,
            "vocab_size": config["n_token"],
            "init_channel": generator["upsample_initial_channel"],
            "n_fft": generator["gen_istft_n_fft"],
            "hop_size": generator["gen_istft_hop_size"],
            "resblock_n_dilations": len(generator["resblock_dilation_sizes"][0]),
        }
    ):
        return derived[name]
    return np.ravel(generator[name]).tolist() if section == "istft" else (config[section] if section else config)[name]


def needs_f16(name: str, shape: tuple[int, ...]) -> bool:
    """CrispASR has no BF16 kernel for transposed and pointwise convolutions."""
    convolution = len(shape) == 3 and name.endswith(".weight")
    return name == HARMONIC_MIX or (convolution and (1 in shape or name.startswith("dec.gen.ups.")))


class CrispAsrPackage(GgufPackage):
    architecture = ARCHITECTURE

    def __init__(self, bundle: Bundle) -> None:
        super().__init__(bundle)
        self.tensors = self.file.tensors
        tokens = self.file.get("tokenizer.ggml.tokens", "string[]")
        self.vocabulary = {symbol: index for index, symbol in enumerate(tokens) if symbol}
        self.voices = self._voice_files()

    def voice_file(self, voice: str) -> Path:
        return self.bundle.file(f"voices/{voice}.gguf")

    def styles(self, voice: str) -> Styles:
        file = GgufFile(self.voice_file(voice))
        pack = file.tensors.get(VOICE_TENSOR)
        if (
            file.get("general.architecture", "string") != VOICE_ARCHITECTURE
            or file.get("kokoro_voice.name", "string") != voice
            or file.get("kokoro_voice.max_phonemes", "uint32") != MOST_SYMBOLS
            or file.get("kokoro_voice.style_dim", "uint32") != STYLE_WIDTH
            or pack is None
            or (pack.type.name, pack.shape) != ("F32", (MOST_SYMBOLS, 1, STYLE_WIDTH))
        ):
            raise file.damaged(f"it is not the voice {voice}")
        return styles_from(pack.content.tobytes(), file.path)

    def facts(self, config: dict[str, Any] | None) -> dict[str, StatedValues]:
        stored = {key: self.file.get(f"kokoro.{key}", "uint32") for key in SIZE_KEYS}
        stored |= {f"istft.{key}": self.file.get(f"kokoro.istft.{key}", "int32[]").tolist() for key in LIST_KEYS}
        facts: dict[str, StatedValues] = {
            "sample_rate": {"Kokoro": SAMPLE_RATE, self.model.name: stored["sample_rate"]}
        }
        if config:
            facts["the vocabulary"] = {SOURCE: config["vocab"], self.model.name: self.vocabulary}
            facts |= {key: {SOURCE: _in_config(config, key), self.model.name: value} for key, value in stored.items()}
        return facts

    def stored_shapes(self, shapes: Shapes) -> Shapes:
        return {stored_name(name): shape for name, shape in shapes.items()}

    def weight(self, name: str) -> NDArray[np.float32]:
        return self.tensors[stored_name(name)].values()

    def readable_types(self, name: str, shape: tuple[int, ...]) -> tuple[str, ...]:
        if needs_f16(name, shape):
            return ("F16",)
        if len(shape) == 1 or 1 in shape:
            return ("F32",)
        return ("F32", "F16", "BF16", "Q8_0") if len(shape) == 2 else ("F16", "BF16")

    def metadata_faults(self) -> Iterator[str]:
        yield from (f"kokoro.{key} is 0" for key in SIZE_KEYS if not self.file.get(f"kokoro.{key}", "uint32"))
        yield from (f"{key} is empty" for key in LIST_KEYS if not self.file.get(f"kokoro.istft.{key}", "int32[]").size)
        if self.file.get("kokoro.vocab_size", "uint32") != len(self.file.get("tokenizer.ggml.tokens", "string[]")):
            yield "kokoro.vocab_size is not the number of tokens"
