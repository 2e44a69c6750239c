"""The stochastic duration predictor: a flow over each symbol's log duration and one auxiliary channel."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from voxkiln.train.vits.architecture import Architecture
from voxkiln.train.vits.layers import SeparableStack, same_conv, zeroed
from voxkiln.train.vits.spline import BINS, PARAMETERS, Spline

DROPOUT = 0.5


class Affine(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.m = nn.Parameter(torch.zeros(2, 1))
        self.logs = nn.Parameter(torch.zeros(2, 1))

    def forward(self, x: Tensor, mask: Tensor, text: Tensor) -> tuple[Tensor, Tensor]:
        """[batch, 2, symbols] to the same, and the log determinant, [batch]."""
        return (self.m + self.logs.exp() * x) * mask, _total(self.logs * mask)

    def inverse(self, y: Tensor, mask: Tensor, text: Tensor) -> Tensor:
        return (y - self.m) * torch.exp(-self.logs) * mask


class SplineCoupling(nn.Module):
    """Bends channel 1 by a spline that channel 0 and the text choose, then swaps the two."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.scale = channels**-0.5
        self.pre = same_conv(1, channels)
        self.convs = SeparableStack(channels)
        self.proj = zeroed(same_conv(channels, PARAMETERS))

    def forward(self, x: Tensor, mask: Tensor, text: Tensor) -> tuple[Tensor, Tensor]:
        """[batch, 2, symbols] to the same, and the log determinant, [batch]. `text` is [batch, hidden, symbols]."""
        kept, changed = x.split(1, dim=1)
        changed, log_slope = self._spline(kept, mask, text).forward(changed)
        return torch.cat([changed, kept], dim=1) * mask, _total(log_slope * mask)

    def inverse(self, y: Tensor, mask: Tensor, text: Tensor) -> Tensor:
        changed, kept = y.split(1, dim=1)
        return torch.cat([kept, self._spline(kept, mask, text).inverse(changed)], dim=1) * mask

    def _spline(self, kept: Tensor, mask: Tensor, text: Tensor) -> Spline:
        parameters = (self.proj(self.convs(self.pre(kept) + text, mask)) * mask).transpose(1, 2)[:, None]
        widths, heights, slopes = parameters.split([BINS, BINS, BINS - 1], dim=-1)
        return Spline(widths * self.scale, heights * self.scale, slopes)


class Flows(nn.ModuleDict):
    def __init__(self, channels: int) -> None:
        # Checkpoints number the swaps between the couplings too.
        super().__init__({"0": Affine(), **{str(index): SplineCoupling(channels) for index in (1, 3, 5, 7)}})

    def forward(self, x: Tensor, mask: Tensor, text: Tensor) -> tuple[Tensor, Tensor]:
        """[batch, 2, symbols] to the same, and the log determinant, [batch]."""
        log_determinant = x.new_zeros(len(x))
        for step in self.values():
            x, change = step(x, mask, text)
            log_determinant = log_determinant + change
        return x, log_determinant

    def first_channel_of_inverse(self, y: Tensor, mask: Tensor, text: Tensor) -> Tensor:
        """Coupling 1 bends only the auxiliary channel, so just its swap is undone. Exports lack its weights."""
        steps: dict[str, Affine | SplineCoupling] = dict(self.items())  # type: ignore[arg-type]
        for index in "753":
            y = steps[index].inverse(y, mask, text)
        return steps["0"].inverse(y.flip(1), mask, text)[:, :1]


class DurationPredictor(nn.Module):
    def __init__(self, size: Architecture) -> None:
        super().__init__()
        channels = size.hidden_channels
        self.pre = same_conv(channels, channels)
        self.convs = SeparableStack(channels, DROPOUT)
        self.proj = same_conv(channels, channels)
        self.flows = Flows(channels)
        if size.condition_channels:
            self.cond = same_conv(size.condition_channels, channels)
        self.post_pre = same_conv(1, channels)
        self.post_convs = SeparableStack(channels, DROPOUT)
        self.post_proj = same_conv(channels, channels)
        self.post_flows = Flows(channels)

    def log_durations(self, hidden: Tensor, mask: Tensor, speaker: Tensor | None, noise: Tensor) -> Tensor:
        """[batch, 1, symbols], from `hidden` [batch, hidden, symbols] and `noise` [batch, 2, symbols]."""
        return self.flows.first_channel_of_inverse(noise, mask, self._text(hidden, mask, speaker))

    def forward(self, hidden: Tensor, mask: Tensor, speaker: Tensor | None, durations: Tensor) -> Tensor:
        """[batch]: a variational bound on the negative log likelihood of whole `durations` [batch, 1, symbols]."""
        text = self._text(hidden, mask, speaker)
        # Dequantise: draw the fraction of a frame to take off, and the auxiliary channel.
        seen = self.post_proj(self.post_convs(self.post_pre(durations), mask)) * mask
        noise = torch.randn(len(hidden), 2, hidden.shape[2], device=hidden.device) * mask
        drawn, spread = self.post_flows(noise, mask, text + seen)
        logit, auxiliary = drawn.split(1, dim=1)
        spread = spread + _total((functional.logsigmoid(logit) + functional.logsigmoid(-logit)) * mask)
        log_posterior = _log_normal(noise, mask) - spread

        log_durations = (durations - torch.sigmoid(logit)).clamp(min=1e-5).log() * mask
        normal, stretch = self.flows(torch.cat([log_durations, auxiliary], dim=1), mask, text)
        log_likelihood = _log_normal(normal, mask) + stretch - _total(log_durations)
        bound: Tensor = log_posterior - log_likelihood
        return bound

    def _text(self, hidden: Tensor, mask: Tensor, speaker: Tensor | None) -> Tensor:
        # Durations must not shape the text encoder or the speaker table.
        text = self.pre(hidden.detach())
        if speaker is not None:
            text = text + self.cond(speaker.detach())
        output: Tensor = self.proj(self.convs(text, mask)) * mask
        return output


def _total(x: Tensor) -> Tensor:
    return x.sum(dim=(1, 2))


def _log_normal(x: Tensor, mask: Tensor) -> Tensor:
    return _total(-0.5 * (math.log(2 * math.pi) + x**2) * mask)
