"""The two networks that follow the text encoder. Both work on frames, and so cost far less than HiFi-GAN's samples."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu

from voxkiln.train.source_filter.filtering import BANDS, Filters
from voxkiln.train.vits.architecture import Architecture
from voxkiln.train.vits.layers import same_conv

LEAK = 0.1
# Networks give and take a pitch as its distance from this one, in units of a third of an octave or so.
MIDDLE_HZ, PITCH_UNIT = 160.0, 0.25
LOWEST_PITCH, HIGHEST_PITCH = (math.log(hertz / MIDDLE_HZ) / PITCH_UNIT for hertz in (40, 800))
PITCH_DILATIONS, PITCH_DROPOUT = (1, 2, 4), 0.2
DILATIONS = (1, 2, 4, 1, 2, 1)
FIRST_TAPS, TAPS = 5, 3
# Sharper formants have higher peaks, which would clip at the recordings' level.
SPOKEN_LEVEL = 0.6
# How many frames to either side can affect a frame: the layers reach some, and a filter rings for three more.
RECEPTIVE_FIELD = FIRST_TAPS // 2 + sum(DILATIONS) + 4


class PitchPredictor(nn.Module):
    def __init__(self, size: Architecture) -> None:
        super().__init__()
        widths = [size.hidden_channels, *[size.hidden_channels // 2] * len(PITCH_DILATIONS)]
        layers = zip(widths, widths[1:], PITCH_DILATIONS, strict=False)
        self.convs = nn.ModuleList(same_conv(inputs, outputs, 5, dilation) for inputs, outputs, dilation in layers)
        self.dropout = nn.Dropout(PITCH_DROPOUT)
        self.proj = same_conv(widths[-1], 2)

    def forward(self, frames: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """[batch, hidden, frames] to a pitch and the log odds of being voiced, each [batch, 1, frames]."""
        for conv in self.convs:
            frames = self.dropout(leaky_relu(conv(frames * mask), LEAK))
        pitch, log_odds = self.proj(frames).float().split(1, dim=1)
        return pitch, log_odds


class Block(nn.Module):
    def __init__(self, channels: int, dilation: int) -> None:
        super().__init__()
        self.spread, self.mix = same_conv(channels, channels, TAPS, dilation), same_conv(channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        mixed: Tensor = self.mix(leaky_relu(self.spread(x), LEAK))
        return x + mixed


class FilterDecoder(nn.Module):
    """Predicts the two filters of each half frame, and applies them to the excitation."""

    def __init__(self, size: Architecture, sample_rate: int) -> None:
        super().__init__()
        self.widths = [size.decoder_inputs - 2 * size.hop_length, 2 * size.hop_length]
        self.conv_pre = same_conv(self.widths[0], size.decoder_channels, FIRST_TAPS)
        self.blocks = nn.ModuleList(Block(size.decoder_channels, dilation) for dilation in DILATIONS)
        self.gains = nn.ConvTranspose1d(size.decoder_channels, BANDS, 2, 2)
        self.filters = Filters(sample_rate, size.hop_length)

    def forward(self, latents: Tensor) -> Tensor:
        """[batch, channels, frames] to [batch, 1, frames * hop].

        The channels are the text's, then the pitch and the voicing, and then the excitation.
        """
        features, excitation = latents.split(self.widths, dim=1)
        x = self.conv_pre(features).float()
        for block in self.blocks:
            x = block(x)
        # A gain's rounding in 16 bits would be heard as noise.
        with torch.autocast(x.device.type, enabled=False):
            waveform: Tensor = self.filters(self.gains(x), excitation)
        return waveform if self.training else (SPOKEN_LEVEL * waveform).clamp(-1, 1)
