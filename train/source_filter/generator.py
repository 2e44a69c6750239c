"""A generator that keeps VITS's text encoder and durations, and goes from there to a source and a filter."""

import torch
from torch import Tensor
from torch.nn import functional

from voxkiln.train.source_filter.excitation import Excitation
from voxkiln.train.source_filter.networks import (
    HIGHEST_PITCH,
    LOWEST_PITCH,
    MIDDLE_HZ,
    PITCH_UNIT,
    FilterDecoder,
    PitchPredictor,
)
from voxkiln.train.vits.architecture import Architecture
from voxkiln.train.vits.generator import BaseGenerator, Noise, Timed, per_frame
from voxkiln.train.vits.layers import same_conv

ALIGNED_BANDS = 40
# The standard deviation of the noise that varies each take, at a noise scale of 1.
TAKE_NOISE = 0.02
# Pitch is averaged over this many frames, since a predicted contour has steps where the symbols change.
SMOOTHED_FRAMES = 5
# Speech is voiced or it is not, so the predicted odds are raised to this power.
VOICING_SHARPNESS = 2


class SourceFilterGenerator(BaseGenerator):
    def __init__(self, size: Architecture, sample_rate: int) -> None:
        super().__init__(size)
        # The durations are learnt by regression, which needs none of the parts that only VITS's training uses.
        del self.dp.post_pre, self.dp.post_convs, self.dp.post_proj, self.dp.post_flows
        del self.dp.flows["1"]
        self.text = same_conv(size.hidden_channels, size.hidden_channels)
        with torch.no_grad():
            self.text.weight.copy_(torch.eye(size.hidden_channels)[:, :, None])
        if size.condition_channels:
            self.cond = same_conv(size.condition_channels, size.hidden_channels)
        # Each symbol's mean log-mel spectrum, to which training aligns the recordings.
        self.aligner = same_conv(size.hidden_channels, ALIGNED_BANDS)
        self.pitch = PitchPredictor(size)
        self.excitation = Excitation(sample_rate, size.hop_length)
        self.dec = FilterDecoder(size, sample_rate)

    def symbols(self, hidden: Tensor, speaker: Tensor | None) -> Tensor:
        """The text encoder's states as this speaker says them. Both are [batch, hidden, symbols]."""
        symbols: Tensor = self.text(hidden).float()
        return symbols if speaker is None else symbols + self.cond(speaker)

    def latents(self, frames: Tensor, pitch: Tensor, voicing: Tensor, mask: Tensor) -> Tensor:
        """The decoder's input. `frames` is [batch, hidden, frames], and the rest are [batch, 1, frames]."""
        with torch.autocast(frames.device.type, enabled=False):
            excitation = self.excitation(MIDDLE_HZ * (pitch * PITCH_UNIT).exp(), voicing)
        return torch.cat([frames, pitch, voicing, excitation], dim=1) * mask

    def _sound(self, timed: Timed, noise: Noise, scales: Tensor) -> tuple[Tensor, Tensor]:
        mean = per_frame(self.symbols(timed.hidden, timed.speaker), timed.alignment)
        frames = mean + noise(mean) * (TAKE_NOISE * scales[0])
        pitch, log_odds = self.pitch(frames, timed.frame_mask)
        pitch = functional.avg_pool1d(pitch, SMOOTHED_FRAMES, 1, SMOOTHED_FRAMES // 2, count_include_pad=False)
        voicing = torch.sigmoid(VOICING_SHARPNESS * log_odds)
        latents = self.latents(frames, pitch.clamp(LOWEST_PITCH, HIGHEST_PITCH), voicing, timed.frame_mask)
        return self.dec(latents), latents
