"""Latent frames to a waveform: HiFi-GAN's generator."""

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu

from voxkiln.train.vits.architecture import Architecture
from voxkiln.train.vits.layers import same_conv

LEAK = 0.1


class ResidualBlock(nn.Module):
    def __init__(self, channels: int, kernel: int, dilations: tuple[int, ...]) -> None:
        super().__init__()
        self.convs = nn.ModuleList(same_conv(channels, channels, kernel, dilation) for dilation in dilations)

    def forward(self, x: Tensor) -> Tensor:
        """[batch, channels, time], in and out."""
        for conv in self.convs:
            x = x + conv(leaky_relu(x, LEAK))
        return x


class PairedResidualBlock(nn.Module):
    def __init__(self, channels: int, kernel: int, dilations: tuple[int, ...]) -> None:
        super().__init__()
        self.convs1 = nn.ModuleList(same_conv(channels, channels, kernel, dilation) for dilation in dilations)
        self.convs2 = nn.ModuleList(same_conv(channels, channels, kernel) for _ in dilations)

    def forward(self, x: Tensor) -> Tensor:
        """[batch, channels, time], in and out."""
        for dilated, plain in zip(self.convs1, self.convs2, strict=True):
            x = x + plain(leaky_relu(dilated(leaky_relu(x, LEAK)), LEAK))
        return x


class Decoder(nn.Module):
    def __init__(self, size: Architecture) -> None:
        super().__init__()
        channels = size.decoder_channels
        block = PairedResidualBlock if size.paired_resblocks else ResidualBlock
        self.blocks_per_stage = len(size.resblock_kernels)
        self.conv_pre = same_conv(size.latent_channels, channels, 7)
        if size.condition_channels:
            self.cond = same_conv(size.condition_channels, channels)
        self.ups, self.resblocks = nn.ModuleList(), nn.ModuleList()
        for stride, kernel in zip(size.upsample_strides, size.upsample_kernels, strict=True):
            self.ups.append(nn.ConvTranspose1d(channels, channels // 2, kernel, stride, (kernel - stride) // 2))
            channels //= 2
            for block_kernel, dilations in zip(size.resblock_kernels, size.resblock_dilations, strict=True):
                self.resblocks.append(block(channels, block_kernel, dilations))
        self.conv_post = nn.Conv1d(channels, 1, 7, padding=3, bias=False)

    def forward(self, latents: Tensor, speaker: Tensor | None) -> Tensor:
        """[batch, latent, frames] to [batch, 1, frames * hop]."""
        return self.later_stages(self.first_stage(latents, speaker))

    def first_stage(self, latents: Tensor, speaker: Tensor | None) -> Tensor:
        """[batch, latent, frames] to [batch, decoder_channels / 2, frames * the first stride]."""
        x = self.conv_pre(latents)
        return self._stage(0, x if speaker is None else x + self.cond(speaker))

    def later_stages(self, x: Tensor) -> Tensor:
        """What `first_stage` gives, to [batch, 1, frames * hop]."""
        stages = range(1, len(self.ups))
        for stage in stages[:-1]:
            x = self._stage(stage, x)
        # At the sample rate, the rounding of 16-bit arithmetic would be heard as noise.
        with torch.autocast(x.device.type, enabled=False):
            x = x.to(self.conv_post.weight.dtype)
            x = self._stage(stages[-1], x) if stages else x
            # Published voices were trained with the default slope here, not LEAK.
            return torch.tanh(self.conv_post(leaky_relu(x, 0.01)))

    def _stage(self, stage: int, x: Tensor) -> Tensor:
        x, count = self.ups[stage](leaky_relu(x, LEAK)), self.blocks_per_stage
        first, *others = (self.resblocks[stage * count + index](x) for index in range(count))
        mean: Tensor = sum(others, first) / count
        return mean
