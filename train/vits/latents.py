"""From a spectrogram to latent frames, and between those and the text's prior."""

import torch
from torch import Tensor, nn

from voxkiln.train.vits.architecture import SPECTRUM_BINS, Architecture
from voxkiln.train.vits.layers import GatedStack, same_conv, zeroed

SHORTCUT_FRAMES = 5


def log_features(spectrogram: Tensor) -> Tensor:
    """Log magnitudes, moved to about zero mean and unit spread."""
    return (spectrogram.clamp(min=1e-3).log() + 3) / 2


class PosteriorEncoder(nn.Module):
    """With `posterior_input=log`, a linear shortcut gives the mean and the stack only corrects it.

    The shortcut can be solved for in seconds, where the stack needs hours to find an existing voice's latents.
    """

    def __init__(self, size: Architecture) -> None:
        super().__init__()
        self.pre = same_conv(SPECTRUM_BINS, size.hidden_channels)
        self.enc = GatedStack(size.hidden_channels, size.posterior_layers, size.condition_channels)
        self.proj = same_conv(size.hidden_channels, 2 * size.latent_channels)
        self.shortcut = None
        if size.posterior_input == "log":
            self.shortcut = same_conv(SPECTRUM_BINS, size.latent_channels, SHORTCUT_FRAMES)
            zeroed(self.proj)

    def forward(self, spectrogram: Tensor, mask: Tensor, speaker: Tensor | None) -> tuple[Tensor, Tensor]:
        """[batch, bins, frames] to a mean and a log standard deviation, each [batch, latent, frames]."""
        features = spectrogram if self.shortcut is None else log_features(spectrogram) * mask
        mean, log_std = self.proj(self.enc(self.pre(features) * mask, mask, speaker)).chunk(2, dim=1)
        if self.shortcut is not None:
            mean = mean + self.shortcut(features)
        return mean * mask, log_std * mask


class Coupling(nn.Module):
    """How far to shift one half of the channels, given the other half."""

    def __init__(self, size: Architecture) -> None:
        super().__init__()
        self.pre = same_conv(size.latent_channels // 2, size.hidden_channels)
        self.enc = GatedStack(size.hidden_channels, 4, size.condition_channels)
        self.post = zeroed(same_conv(size.hidden_channels, size.latent_channels // 2))

    def forward(self, kept: Tensor, mask: Tensor, speaker: Tensor | None) -> Tensor:
        """[batch, latent / 2, frames], in and out."""
        shift: Tensor = self.post(self.enc(self.pre(kept) * mask, mask, speaker))
        return shift


class Flow(nn.Module):
    """Additive couplings, each followed by a reversal of the channels. It preserves volume."""

    def __init__(self, size: Architecture) -> None:
        super().__init__()
        self.half_channels = size.latent_channels // 2
        # Checkpoints number the reversals between the couplings too.
        self.flows = nn.ModuleDict({str(index): Coupling(size) for index in (0, 2, 4, 6)})

    def forward(self, x: Tensor, mask: Tensor, speaker: Tensor | None) -> Tensor:
        """From the posterior's space to the prior's. Both are [batch, latent, frames]."""
        for shift in self.flows.values():
            kept, changed = x.split(self.half_channels, dim=1)
            x = torch.cat([kept, (changed + shift(kept, mask, speaker)) * mask], dim=1).flip(1)
        return x

    def inverse(self, x: Tensor, mask: Tensor, speaker: Tensor | None) -> Tensor:
        """From the prior's space to the decoder's. Both are [batch, latent, frames]."""
        for shift in reversed(list(self.flows.values())):
            kept, changed = x.flip(1).split(self.half_channels, dim=1)
            x = torch.cat([kept, (changed - shift(kept, mask, speaker)) * mask], dim=1)
        return x
