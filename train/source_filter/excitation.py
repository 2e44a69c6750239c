"""The two sources of speech: a pulse for each closing of the glottis, and noise.

Signals are folded into frames, as [batch, hop, frames], so that they can be cut into tiles with the other channels.
"""

import math

import torch
from torch import Tensor, nn

# A pulse is a Gaussian with this standard deviation, in samples. A narrower one would alias.
PULSE_WIDTH = 0.9
PULSE_AREA = PULSE_WIDTH * math.sqrt(2 * math.pi)
# The noise is a fixed table, so that equal inputs give equal speech. It repeats after this many frames.
NOISE_FRAMES = 509


class Excitation(nn.Module):
    shares: Tensor
    noise: Tensor

    def __init__(self, sample_rate: int, hop: int) -> None:
        super().__init__()
        self.sample_rate = sample_rate
        # For each sample of a frame, how much of the frame before, of this frame and of the next one it takes.
        offsets = (torch.arange(hop) + 0.5) / hop - 0.5
        shares = torch.stack([(-offsets).clamp(min=0), 1 - offsets.abs(), offsets.clamp(min=0)])
        self.register_buffer("shares", shares[:, :, None], persistent=False)
        noise = torch.randn(hop, NOISE_FRAMES, generator=torch.Generator().manual_seed(0))
        self.register_buffer("noise", noise, persistent=False)

    def forward(self, hertz: Tensor, voicing: Tensor) -> Tensor:
        """Both are [batch, 1, frames]. Gives the pulses and then the noise, as [batch, 2 * hop, frames]."""
        rates = _neighbours(hertz / self.sample_rate)
        cycles_a_sample, cycles_so_far = _mixed(rates, self.shares), _mixed(rates, self.shares.cumsum(dim=1))
        # Whole cycles are dropped before the sum, which would otherwise outgrow the precision of a float.
        advance = _fraction(cycles_so_far[:, -1:])
        phase = _fraction(_fraction(advance.cumsum(dim=2) - advance) + cycles_so_far)
        distance = (phase - 0.5) / cycles_a_sample / PULSE_WIDTH
        # The pulses have no offset, and the same power at every pitch.
        pulses = ((-0.5 * distance * distance).exp() / PULSE_AREA - cycles_a_sample) / cycles_a_sample.sqrt()
        pulses = pulses * _mixed(_neighbours(voicing), self.shares)
        if self.training:
            return torch.cat([pulses, torch.randn_like(pulses)], dim=1)
        frames = torch.arange(hertz.shape[2], device=hertz.device)
        return torch.cat([pulses, self.noise[:, frames % NOISE_FRAMES].expand_as(pulses)], dim=1)


def _neighbours(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    padded = torch.cat([x[:, :, :1], x, x[:, :, -1:]], dim=2)
    return padded[:, :, :-2], x, padded[:, :, 2:]


def _mixed(neighbours: tuple[Tensor, Tensor, Tensor], shares: Tensor) -> Tensor:
    return neighbours[0] * shares[0] + neighbours[1] * shares[1] + neighbours[2] * shares[2]


def _fraction(x: Tensor) -> Tensor:
    return x - x.floor()
