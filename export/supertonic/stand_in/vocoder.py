"""The vocoder: causal ConvNeXt blocks, whose last 512 channels are the samples of one frame."""

import torch
from torch import Tensor, nn

from voxkiln.export.supertonic.stand_in.layers import ConvNeXtBlock, EdgeConv

LATENT, STACKING, HOP = 24, 6, 512
DILATIONS = (1, 2, 4, 1, 2, 4, 1, 1, 1, 1)


class Head(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.layer1 = EdgeConv(width, 4 * width, 3, causal=True)
        self.act = nn.PReLU()
        self.layer2 = nn.Conv1d(4 * width, HOP, 1, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        result: Tensor = self.layer2(self.act(self.layer1(x))).transpose(1, 2).flatten(1)
        return result


class Decoder(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.embed = EdgeConv(LATENT, width, 7, causal=True)
        self.convnext = nn.ModuleList(ConvNeXtBlock(width, 7, dilation, causal=True) for dilation in DILATIONS)
        self.final_norm = nn.BatchNorm1d(width)
        # Brings the noise that comes out to about the level of speech.
        self.final_norm.running_var = 40 + 10 * torch.rand(width)
        self.head = Head(width)

    def forward(self, x: Tensor) -> Tensor:
        x = self.embed(x)
        for block in self.convnext:
            x = block(x)
        result: Tensor = self.head(self.final_norm(x))
        return result


class Vocoder(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.latent_mean = nn.Buffer(0.1 * torch.randn(1, LATENT, 1))
        self.latent_std = nn.Buffer(0.2 + 0.1 * torch.rand(1, LATENT, 1))
        self.decoder = Decoder(width)

    def forward(self, latent: Tensor) -> Tensor:
        batch = latent.shape[0]
        frames = (latent / 0.25).reshape(batch, LATENT, STACKING, -1).transpose(2, 3).reshape(batch, LATENT, -1)
        result: Tensor = self.decoder(frames * self.latent_std + self.latent_mean)
        return result
