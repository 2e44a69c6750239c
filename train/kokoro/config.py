"""Kokoro's `config.json`. The defaults are Kokoro 82M v1.0, for sources that come without one."""

import math
from pathlib import Path
from typing import Self

from pydantic import BaseModel, Field, PositiveInt, model_validator

from voxkiln.runtime.options import read_as

# Each symbol's position is its id. `_` marks the pad and the ids that were never trained.
_SYMBOLS = (
    '_;:,.!?__—…"()“” \u0303ʣʥʦʨᵝꭧAI_____O_Q_ST__W_Yᵊabcdef_hijklmnopqrstuvwxyz'
    "ɑɐɒæ__βɔɕç_ɖðʤə_ɚɛɜ__ɟ_ɡ______ɥ_ɨɪʝ______ɯɰŋɳɲɴø_ɸθœ__ɹ_ɾɻ_ʁɽʂʃʈʧ_ʊʋ_ʌɣɤ_χʎ___ʒʔ_______"
    "ˈˌː___ʰ_ʲ____↓_→↗↘___ᵻ"
)
VOCABULARY = {symbol: index for index, symbol in enumerate(_SYMBOLS) if symbol != "_"}
# The generator's excitation is fixed in the makers' code, and is not in their config.
HARMONICS, SINE_AMPLITUDE, VOICED_ABOVE_HZ = 9, 0.1, 10
GENERATOR = "decoder.generator"


class Albert(BaseModel):
    hidden_size: PositiveInt = 768
    num_attention_heads: PositiveInt = 12
    intermediate_size: PositiveInt = 2048
    max_position_embeddings: int = Field(512, ge=512)
    num_hidden_layers: int = Field(12, ge=1, le=100)
    embedding_size: PositiveInt = 128


class Generator(BaseModel):
    upsample_rates: tuple[PositiveInt, PositiveInt] = (10, 6)
    upsample_kernel_sizes: tuple[PositiveInt, PositiveInt] = (20, 12)
    upsample_initial_channel: PositiveInt = 512
    resblock_kernel_sizes: tuple[PositiveInt, ...] = (3, 7, 11)
    resblock_dilation_sizes: tuple[tuple[PositiveInt, ...], ...] = ((1, 3, 5),) * 3
    gen_istft_n_fft: PositiveInt = 20
    gen_istft_hop_size: PositiveInt = 5

    @property
    def samples_per_pitch_value(self) -> int:
        return math.prod(self.upsample_rates) * self.gen_istft_hop_size


class Config(BaseModel):
    n_token: PositiveInt = 178
    hidden_dim: PositiveInt = 512
    style_dim: int = Field(128, ge=128, le=128)
    n_layer: int = Field(3, ge=1, le=100)
    max_dur: PositiveInt = 50
    text_encoder_kernel_size: PositiveInt = 5
    # Synthesis does not use these four, but loaders read them.
    n_mels: PositiveInt = 80
    dim_in: PositiveInt = 64
    max_conv_dim: PositiveInt = 512
    dropout: float = 0.2
    # Fixed in the makers' code. Only a stand-in has a different width.
    decoder_dim: PositiveInt = 1024
    plbert: Albert = Albert()
    istftnet: Generator = Generator()
    vocab: dict[str, int] = VOCABULARY

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for symbol, index in self.vocab.items():
            if len(symbol) != 1 or not 0 <= index < self.n_token:
                raise ValueError(f"vocab entry {symbol!r} must be one character with an id below n_token")
        if len(self.istftnet.resblock_kernel_sizes) != len(self.istftnet.resblock_dilation_sizes):
            raise ValueError("istftnet needs one list of dilations for each resblock kernel size")
        return self


def read_config(path: Path) -> Config:
    return read_as(Config, path.resolve(), "a Kokoro config")
