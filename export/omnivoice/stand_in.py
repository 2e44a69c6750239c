"""A random checkpoint in the real repository's layout. The makers' package loads it and generates noise."""

import math
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import save_file
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers

from voxkiln.export.omnivoice import checkpoint
from voxkiln.export.omnivoice.architecture import CodecConfig, Dac, Hubert, ModelConfig, Qwen3, Rope
from voxkiln.export.omnivoice.tensors import POSITION_GAIN, Shapes, codec_shapes, layer, model_shapes, semantic_blocks
from voxkiln.runtime.engines.omnivoice.layout import TOKENIZER, TOKENIZER_CONFIG
from voxkiln.runtime.engines.omnivoice.prompt import MARKERS
from voxkiln.runtime.storage import write_json

RATIOS = (8, 5, 4, 2, 3)
_SMALL_LLM = {"vocab_size": 1100, "hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2, "head_dim": 32}
_FULL_LLM = {"vocab_size": 151676, "hidden_size": 1024, "intermediate_size": 3072, "num_hidden_layers": 28}
# These gains spread the logits like a trained model's, keep audio within full scale, and keep residuals stable.
_GAINS = {"audio_heads": 3.0, "acoustic_decoder.conv2": 0.05, "conv2.weight": 0.3, "project_out": 0.3}


def configs(*, full_size: bool) -> tuple[ModelConfig, CodecConfig]:
    heads = 16 if full_size else 4
    llm = Qwen3.model_validate(
        (_FULL_LLM if full_size else _SMALL_LLM)
        | {"model_type": "qwen3", "num_attention_heads": heads, "num_key_value_heads": heads // 2}
        | {"rope_parameters": Rope(rope_theta=1e6)}
    )
    dac = Dac(downsampling_ratios=RATIOS, upsampling_ratios=RATIOS)
    codec = CodecConfig(model_type="higgs_audio_v2_tokenizer", acoustic_model_config=dac)
    if not full_size:
        dac.encoder_hidden_size, dac.decoder_hidden_size, dac.hidden_size = 4, 128, 16
        codec.codebook_dim = 8
        codec.semantic_model_config = Hubert(
            hidden_size=32,
            intermediate_size=64,
            num_hidden_layers=2,
            num_attention_heads=2,
            conv_dim=(16,) * 7,
            num_conv_pos_embeddings=16,
            num_conv_pos_embedding_groups=4,
        )
    return ModelConfig(model_type="omnivoice", llm_config=llm, stand_in=True), codec


def write_stand_in(folder: Path, *, full_size: bool = False) -> None:
    """`full_size` has the published model's 612 M parameters, and the published codec's sizes."""
    config, codec = configs(full_size=full_size)
    generator = np.random.default_rng(0)
    write_json(folder / checkpoint.CONFIG, config.model_dump(mode="json"))
    write_json(folder / checkpoint.CODEC_CONFIG, codec.model_dump(mode="json"))
    extractor = {"feature_extractor_type": "DacFeatureExtractor", "sampling_rate": 24000, "hop_length": 960}
    write_json((folder / checkpoint.CODEC_CONFIG).with_name("preprocessor_config.json"), extractor)
    write_json(folder / TOKENIZER_CONFIG, {"tokenizer_class": "PreTrainedTokenizerFast"})
    _tokenizer().save(str(folder / TOKENIZER))

    def save(name: str, shapes: Shapes, **exact: NDArray[np.int64]) -> None:
        tensors = {key: _random(key, shape, generator) for key, shape in shapes.items()}
        save_file({**tensors, **exact}, folder / name, {"format": "pt"})

    codebooks = config.num_audio_codebook
    offsets = np.arange(codebooks, dtype=np.int64) * config.audio_vocab_size
    save(checkpoint.WEIGHTS, model_shapes(config), codebook_layer_offsets=offsets)
    save(checkpoint.CODEC_WEIGHTS, codec_shapes(codec, codebooks) | _only_for_training(codec, codebooks))


def _only_for_training(codec: CodecConfig, codebooks: int) -> Shapes:
    width = codec.semantic_model_config.hidden_size
    shapes = layer("fc1", width, codec.latent_size) | semantic_blocks("decoder_semantic", width)
    shapes |= {f"decoder_semantic.conv{number}.weight": (width, width, 3) for number in (1, 2)}
    for name in (f"quantizer.quantizers.{index}.codebook" for index in range(codebooks)):
        shapes[f"{name}.inited"] = (1,)
        shapes[f"{name}.cluster_size"] = (codec.codebook_size,)
        shapes[f"{name}.embed_avg"] = (codec.codebook_size, codec.codebook_dim)
    return shapes


def _random(name: str, shape: tuple[int, ...], generator: np.random.Generator) -> NDArray[np.float32]:
    """No gain is one and no bias is zero, so that a graph that forgets either is caught."""
    values = generator.standard_normal(shape, np.float32)
    if name.endswith(".bias"):
        return values * 0.02
    if len(shape) == 1 or name.endswith(".alpha") or name == POSITION_GAIN:
        return np.asarray(np.exp(values * 0.2))
    if ".codebook." in name:
        return values
    # Small enough that the layers, and not the embeddings, decide the logits.
    if name in ("llm.embed_tokens.weight", "audio_embeddings.weight"):
        return values * 0.2
    # A transposed convolution stores its inputs first, and two of its taps meet in each sample.
    fan_in = 2 * shape[0] if "conv_t1" in name else math.prod(shape[1:])
    values *= next((gain for part, gain in _GAINS.items() if part in name), 1.0) / math.sqrt(fan_in)
    return values


def _tokenizer() -> Tokenizer:
    # Two of the merges straddle a bracket, so that it shows whether tags are tokenised on their own.
    merges = [("Ġ", "t"), ("h", "e"), ("Ġt", "he"), ("i", "n"), ("Ġ", "a"), ("Ġ", "["), ("]", ".")]
    symbols = [*sorted(pre_tokenizers.ByteLevel.alphabet()), *map("".join, merges)]
    tokenizer = Tokenizer(models.BPE({symbol: index for index, symbol in enumerate(symbols)}, merges))
    tokenizer.normalizer = normalizers.NFC()
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens([f"<|{marker}|>" for marker in MARKERS])
    return tokenizer
