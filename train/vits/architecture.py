"""The sizes that tell one VITS from another. The defaults are Piper's medium."""

import math
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, PositiveInt, model_validator

from voxkiln.runtime.options import ListOf, Options

FFT_SIZE = 1024
SPECTRUM_BINS = FFT_SIZE // 2 + 1


class Architecture(Options):
    symbols: PositiveInt = 256
    speakers: PositiveInt = 1
    speaker_channels: PositiveInt = 512
    hidden_channels: PositiveInt = 192
    latent_channels: PositiveInt = 192
    filter_channels: PositiveInt = 768
    heads: PositiveInt = 2
    text_layers: PositiveInt = 6
    posterior_layers: PositiveInt = 16
    # `log` is for a posterior fitted to a voice that came without one. See PosteriorEncoder.
    posterior_input: Literal["linear", "log"] = "linear"
    decoder_channels: PositiveInt = 256
    upsample_strides: ListOf[PositiveInt] = (8, 8, 4)
    upsample_kernels: ListOf[PositiveInt] = (16, 16, 8)
    resblock_kernels: ListOf[PositiveInt] = (3, 5, 7)
    resblock_dilations: tuple[tuple[PositiveInt, ...], ...] = ((1, 2), (2, 6), (3, 12))
    # Two convolutions per dilation, as in HiFi-GAN V1, instead of one.
    paired_resblocks: bool = False
    # Divides the discriminators' widths.
    discriminator_shrink: Annotated[Literal[1, 2, 4, 8, 16, 32], BeforeValidator(int)] = 1

    @property
    def hop_length(self) -> int:
        return math.prod(self.upsample_strides)

    @property
    def condition_channels(self) -> int:
        return self.speaker_channels if self.speakers > 1 else 0

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.hidden_channels % self.heads or self.latent_channels % 2:
            raise ValueError("hidden_channels must divide by heads, and latent_channels by 2")
        if self.decoder_channels < 2 ** len(self.upsample_strides):
            raise ValueError("decoder_channels is too small to halve at each upsampling")
        if len(self.upsample_strides) != len(self.upsample_kernels):
            raise ValueError("upsample_strides and upsample_kernels must have the same length")
        if any(k < s or (k - s) % 2 for k, s in zip(self.upsample_kernels, self.upsample_strides, strict=True)):
            raise ValueError("each of upsample_kernels must exceed its stride by an even number")
        if len(self.resblock_kernels) != len(self.resblock_dilations) or not all(k % 2 for k in self.resblock_kernels):
            raise ValueError("resblock_kernels must be odd, and as many as resblock_dilations")
        return self
