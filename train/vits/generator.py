"""The whole VITS generator (Kim et al., 2021): the pass that trains it and the pass that speaks."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from voxkiln.train.vits.alignment import log_likelihoods, monotonic_alignment
from voxkiln.train.vits.architecture import Architecture
from voxkiln.train.vits.decoder import Decoder
from voxkiln.train.vits.durations import DurationPredictor
from voxkiln.train.vits.latents import Flow, PosteriorEncoder
from voxkiln.train.vits.layers import length_mask
from voxkiln.train.vits.text_encoder import TextEncoder

# Speaking never uses these, so an exported voice does not hold them.
TRAINING_ONLY = ("enc_q.", "dp.post_", "dp.flows.1.", "aligner.")
# The speaker table, and the layers that feed it in.
SPEAKER_WEIGHTS = re.compile(r"^emb_g\.|(^|\.)cond(_layer)?\.")
# Gives standard normal noise in the shape of its argument.
Noise = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Encoded:
    """The result of the training pass over a batch of recordings."""

    # [batch, latent, frames].
    latents: Tensor
    speaker: Tensor | None
    # [batch, frames] of symbol indices.
    alignment: Tensor
    # Scalars.
    kl: Tensor
    duration_loss: Tensor


@dataclass(frozen=True)
class Timed:
    """A text whose symbols have their durations."""

    # What the text encoder gave.
    hidden: Tensor
    prior: list[Tensor]
    speaker: Tensor | None
    # [batch, 1, symbols], in frames, before they are rounded up.
    durations: Tensor
    # [batch, frames] of symbol indices, and [batch, 1, frames].
    alignment: Tensor
    frame_mask: Tensor


@dataclass(frozen=True)
class Spoken(Timed):
    # [batch, 1, samples], and the decoder's input, [batch, channels, frames].
    audio: Tensor
    latents: Tensor


class BaseGenerator(nn.Module, ABC):
    """What the generators of both decoders share: all that comes before the frames."""

    def __init__(self, size: Architecture) -> None:
        super().__init__()
        self.size = size
        self.enc_p = TextEncoder(size)
        self._add_parts()
        self.dp = DurationPredictor(size)
        self.emb_g = nn.Embedding(size.speakers, size.speaker_channels) if size.speakers > 1 else None

    def _add_parts(self) -> None:
        """Parts that come before the durations. A checkpoint keeps its optimiser's state in the parts' order."""

    @abstractmethod
    def _sound(self, timed: Timed, noise: Noise, scales: Tensor) -> tuple[Tensor, Tensor]:
        """The audio, and the latents that it was decoded from."""

    def speak(
        self,
        ids: Tensor,
        id_counts: Tensor,
        scales: Tensor,
        speakers: Tensor | None = None,
        noise: Noise = torch.randn_like,
        most_frames: int | None = None,
    ) -> Spoken:
        """`ids` is [batch, symbols], and `id_counts` and `speakers` are [batch].

        `scales` is [3], as Piper has them: noise, length and duration noise. `most_frames` cuts short a voice
        whose durations have run away.
        """
        speaker = self.speaker(speakers)
        id_mask = length_mask(id_counts, ids.shape[1])
        hidden, *prior = self.enc_p(ids, id_mask)
        log_durations = self.dp.log_durations(hidden, id_mask, speaker, noise(hidden[:, :2]) * scales[2])
        durations = log_durations.exp() * id_mask * scales[1]

        ends = durations.ceil().cumsum(dim=2)
        frame_counts = ends[:, 0, -1].clamp(min=1, max=most_frames).long()
        frames = torch.arange(frame_counts.max(), device=ids.device)  # type: ignore[call-overload]
        alignment = (frames[None, :, None] >= ends[:, :, :-1]).long().sum(dim=2)
        timed = Timed(hidden, prior, speaker, durations, alignment, length_mask(frame_counts, frames.shape[0]))
        audio, latents = self._sound(timed, noise, scales)
        return Spoken(**vars(timed), audio=audio, latents=latents)

    def speaker(self, speakers: Tensor | None) -> Tensor | None:
        return None if self.emb_g is None else self.emb_g(speakers)[:, :, None]


class Generator(BaseGenerator):
    def _add_parts(self) -> None:
        self.dec = Decoder(self.size)
        self.enc_q = PosteriorEncoder(self.size)
        self.flow = Flow(self.size)

    def encode(
        self, ids: Tensor, id_counts: Tensor, spectrogram: Tensor, frame_counts: Tensor, speakers: Tensor | None = None
    ) -> Encoded:
        """`ids` is [batch, symbols], `spectrogram` is [batch, bins, frames], and the rest are [batch]."""
        speaker = self.speaker(speakers)
        id_mask, frame_mask = length_mask(id_counts, ids.shape[1]), length_mask(frame_counts, spectrogram.shape[2])
        hidden, prior_mean, prior_log_std = self.enc_p(ids, id_mask)
        mean, log_std = self.enc_q(spectrogram, frame_mask, speaker)
        latents = (mean + torch.randn_like(mean) * log_std.exp()) * frame_mask
        flowed = self.flow(latents, frame_mask, speaker)

        alignment = monotonic_alignment(log_likelihoods(flowed, prior_mean, prior_log_std), frame_counts, id_counts)
        durations = torch.zeros_like(id_mask).scatter_add(2, alignment[:, None], frame_mask)
        prior_mean, prior_log_std = per_frame(prior_mean, alignment), per_frame(prior_log_std, alignment)
        kl = prior_log_std - log_std - 0.5 + 0.5 * (flowed - prior_mean) ** 2 * torch.exp(-2 * prior_log_std)
        return Encoded(
            latents,
            speaker,
            alignment,
            kl=(kl * frame_mask).sum() / frame_mask.sum(),
            duration_loss=self.dp(hidden, id_mask, speaker, durations).sum() / id_mask.sum(),
        )

    def prior(self, timed: Timed) -> tuple[Tensor, Tensor]:
        """The mean and the standard deviation, each [batch, latent, frames]."""
        mean, log_std = timed.prior
        return per_frame(mean, timed.alignment), per_frame(log_std, timed.alignment).exp()

    def _sound(self, timed: Timed, noise: Noise, scales: Tensor) -> tuple[Tensor, Tensor]:
        mean, std = self.prior(timed)
        drawn = mean + noise(mean) * std * scales[0]
        latents = self.flow.inverse(drawn, timed.frame_mask, timed.speaker) * timed.frame_mask
        return self.dec(latents, timed.speaker), latents


def per_frame(per_symbol: Tensor, alignment: Tensor) -> Tensor:
    return per_symbol.gather(2, alignment[:, None].expand(-1, per_symbol.shape[1], -1))
