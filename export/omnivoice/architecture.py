"""The checkpoint's two config files. A Literal field refuses the variants that the graphs do not implement."""

import math
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, PositiveFloat, PositiveInt, model_validator

Sizes = tuple[PositiveInt, ...]


class Rope(BaseModel):
    rope_theta: PositiveFloat
    rope_type: Literal["default"] = "default"


class Qwen3(BaseModel):
    model_type: Literal["qwen3"]
    vocab_size: PositiveInt
    hidden_size: PositiveInt
    intermediate_size: PositiveInt
    num_hidden_layers: PositiveInt
    num_attention_heads: PositiveInt
    num_key_value_heads: PositiveInt
    head_dim: PositiveInt = 128
    rms_norm_eps: PositiveFloat = 1e-6
    rope_parameters: Rope
    hidden_act: Literal["silu"] = "silu"
    attention_bias: Literal[False] = False
    use_sliding_window: Literal[False] = False

    @model_validator(mode="before")
    @classmethod
    def _from_transformers_4(cls, values: Any) -> Any:
        if isinstance(values, dict) and "rope_theta" in values:
            return {
                "rope_parameters": {"rope_theta": values["rope_theta"], **(values.get("rope_scaling") or {})}
            } | values
        return values


class ModelConfig(BaseModel):
    model_type: Literal["omnivoice"]
    llm_config: Qwen3
    num_audio_codebook: PositiveInt = 8
    audio_vocab_size: PositiveInt = 1025
    audio_mask_id: PositiveInt = 1024
    audio_codebook_weights: tuple[int | float, ...] = (8, 8, 6, 6, 4, 4, 2, 2)
    # voxkiln's own key, so that a stand-in is still recognised when its folder is given as the source.
    stand_in: bool = False

    @model_validator(mode="after")
    def _mask_is_last(self) -> Self:
        if self.audio_mask_id != self.audio_vocab_size - 1:
            raise ValueError("audio_mask_id is not the last id")
        return self


class Dac(BaseModel):
    model_type: Literal["dac"] = "dac"
    encoder_hidden_size: PositiveInt = 64
    decoder_hidden_size: PositiveInt = 1024
    hidden_size: PositiveInt = 256
    downsampling_ratios: Sizes
    upsampling_ratios: Sizes


class Hubert(BaseModel):
    model_type: Literal["hubert"] = "hubert"
    hidden_size: PositiveInt = 768
    intermediate_size: PositiveInt = 3072
    num_hidden_layers: PositiveInt = 12
    num_attention_heads: PositiveInt = 12
    conv_dim: Sizes = (512,) * 7
    conv_kernel: Sizes = (10, 3, 3, 3, 3, 2, 2)
    conv_stride: Sizes = (5, 2, 2, 2, 2, 2, 2)
    num_conv_pos_embeddings: PositiveInt = 128
    num_conv_pos_embedding_groups: PositiveInt = 16
    layer_norm_eps: PositiveFloat = 1e-5
    conv_bias: Literal[False] = False
    conv_pos_batch_norm: Literal[False] = False
    do_stable_layer_norm: Literal[False] = False
    feat_proj_layer_norm: Literal[True] = True
    feat_extract_norm: Literal["group"] = "group"
    feat_extract_activation: Literal["gelu"] = "gelu"
    hidden_act: Literal["gelu"] = "gelu"


class CodecConfig(BaseModel):
    model_type: Literal["higgs_audio_v2_tokenizer"]
    acoustic_model_config: Dac
    semantic_model_config: Hubert = Field(default_factory=Hubert)
    codebook_size: PositiveInt = 1024
    codebook_dim: PositiveInt = 64
    target_bandwidths: tuple[float, ...] = (0.5, 1, 1.5, 2)
    sample_rate: Literal[24000] = 24000
    semantic_sample_rate: Literal[16000] = 16000
    downsample_factor: Literal[320] = 320
    kernel_size: Literal[3] = 3
    unit_kernel_size: Literal[3] = 3
    strides: tuple[Literal[1], Literal[1]] = (1, 1)
    channel_ratios: tuple[Literal[1], Literal[1]] = (1, 1)
    block_dilations: tuple[Literal[1], Literal[1]] = (1, 1)

    @property
    def hop_length(self) -> int:
        return math.prod(self.acoustic_model_config.downsampling_ratios)

    @property
    def latent_size(self) -> int:
        return self.acoustic_model_config.hidden_size + self.semantic_model_config.hidden_size

    @model_validator(mode="after")
    def _runs_at_25_frames(self) -> Self:
        if {self.hop_length, math.prod(self.acoustic_model_config.upsampling_ratios)} != {960}:
            raise ValueError("a frame is not 960 samples")
        return self
