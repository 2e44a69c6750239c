"""The sizes that tell one VITS from another. The defaults are Piper's medium."""

import math
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from voxkiln.runtime.options import ListOf, Options

FFT_SIZE = 1024
SPECTRUM_BINS = FFT_SIZE // 2 + 1

# Far above any published voice's. Whether a model fits the device is checked when it is built.
Rows = Annotated[int, Field(ge=1, le=1_000_000)]
Width = Annotated[int, Field(ge=1, le=16_384)]
Depth = Annotated[int, Field(ge=1, le=256)]
Span = Annotated[int, Field(ge=1, le=FFT_SIZE)]


DecoderKind = Literal["hifi-gan", "source-filter"]


class Architecture(Options):
    # A source-filter decoder has no flow, posterior encoder or discriminators, and only its strides' product counts.
    decoder: DecoderKind = "hifi-gan"
    symbols: Rows = 256
    speakers: Rows = 1
    speaker_channels: Width = 512
    hidden_channels: Width = 192
    latent_channels: Width = 192
    filter_channels: Width = 768
    heads: Width = 2
    text_layers: Depth = 6
    posterior_layers: Depth = 16
    # `log` is for a posterior fitted to a voice that came without one. See PosteriorEncoder.
    posterior_input: Literal["linear", "log"] = "linear"
    decoder_channels: Width = 256
    upsample_strides: ListOf[Span] = (8, 8, 4)
    upsample_kernels: ListOf[Span] = (16, 16, 8)
    resblock_kernels: ListOf[Span] = (3, 5, 7)
    resblock_dilations: tuple[tuple[Span, ...], ...] = ((1, 2), (2, 6), (3, 12))
    # Two convolutions per dilation, as in HiFi-GAN V1, instead of one.
    paired_resblocks: bool = False
    # Divides the discriminators' widths.
    discriminator_shrink: Annotated[Literal[1, 2, 4, 8, 16, 32], BeforeValidator(int)] = 1

    @property
    def hop_length(self) -> int:
        return math.prod(self.upsample_strides)

    @property
    def decoder_inputs(self) -> int:
        """A source-filter decoder takes the text's channels, the pitch, the voicing, and a frame of each source."""
        return self.latent_channels if self.decoder == "hifi-gan" else self.hidden_channels + 2 + 2 * self.hop_length

    @property
    def condition_channels(self) -> int:
        return self.speaker_channels if self.speakers > 1 else 0

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.hidden_channels % self.heads or self.latent_channels % 2:
            raise ValueError("hidden_channels must divide by heads, and latent_channels by 2")
        if self.decoder_channels < 2 ** len(self.upsample_strides):
            raise ValueError("decoder_channels is too small to halve at each upsampling")
        if not (self.upsample_strides and self.resblock_kernels and all(self.resblock_dilations)):
            raise ValueError("upsample_strides, resblock_kernels and each of resblock_dilations must not be empty")
        if not 2 <= self.hop_length <= FFT_SIZE:
            raise ValueError(f"upsample_strides must multiply to between 2 and {FFT_SIZE}, the length of a spectrum")
        if self.decoder == "source-filter" and self.hop_length % 4:
            raise ValueError("a source-filter decoder needs upsample_strides that multiply to a multiple of 4")
        if len(self.upsample_strides) != len(self.upsample_kernels):
            raise ValueError("upsample_strides and upsample_kernels must have the same length")
        if any(k < s or (k - s) % 2 for k, s in zip(self.upsample_kernels, self.upsample_strides, strict=True)):
            raise ValueError("each of upsample_kernels must exceed its stride by an even number")
        if len(self.resblock_kernels) != len(self.resblock_dilations) or not all(k % 2 for k in self.resblock_kernels):
            raise ValueError("resblock_kernels must be odd, and as many as resblock_dilations")
        return self
