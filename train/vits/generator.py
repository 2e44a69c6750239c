"""The whole VITS generator (Kim et al., 2021): the pass that trains it and the pass that speaks."""

import re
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
TRAINING_ONLY = ("enc_q.", "dp.post_", "dp.flows.1.")
# The speaker table, and the layers that feed it in.
SPEAKER_WEIGHTS = re.compile(r"^emb_g\.|\.cond(_layer)?\.")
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
class Spoken:
    # [batch, 1, samples] and [batch, latent, frames].
    audio: Tensor
    latents: Tensor
    # [batch, 1, symbols], in frames, before they are rounded up.
    durations: Tensor
    # [batch, frames] of symbol indices.
    alignment: Tensor
    # [batch, latent, frames].
    prior_mean: Tensor
    prior_std: Tensor


class Generator(nn.Module):
    def __init__(self, size: Architecture) -> None:
        super().__init__()
        self.size = size
        self.enc_p = TextEncoder(size)
        self.dec = Decoder(size)
        self.enc_q = PosteriorEncoder(size)
        self.flow = Flow(size)
        self.dp = DurationPredictor(size)
        self.emb_g = nn.Embedding(size.speakers, size.speaker_channels) if size.speakers > 1 else None

    def encode(
        self, ids: Tensor, id_counts: Tensor, spectrogram: Tensor, frame_counts: Tensor, speakers: Tensor | None = None
    ) -> Encoded:
        """`ids` is [batch, symbols], `spectrogram` is [batch, bins, frames], and the rest are [batch]."""
        speaker = self._speaker(speakers)
        id_mask, frame_mask = length_mask(id_counts, ids.shape[1]), length_mask(frame_counts, spectrogram.shape[2])
        hidden, prior_mean, prior_log_std = self.enc_p(ids, id_mask)
        mean, log_std = self.enc_q(spectrogram, frame_mask, speaker)
        latents = (mean + torch.randn_like(mean) * log_std.exp()) * frame_mask
        flowed = self.flow(latents, frame_mask, speaker)

        alignment = monotonic_alignment(log_likelihoods(flowed, prior_mean, prior_log_std), frame_counts, id_counts)
        durations = torch.zeros_like(id_mask).scatter_add(2, alignment[:, None], frame_mask)
        prior_mean, prior_log_std = _per_frame(prior_mean, alignment), _per_frame(prior_log_std, alignment)
        kl = prior_log_std - log_std - 0.5 + 0.5 * (flowed - prior_mean) ** 2 * torch.exp(-2 * prior_log_std)
        return Encoded(
            latents,
            speaker,
            alignment,
            kl=(kl * frame_mask).sum() / frame_mask.sum(),
            duration_loss=self.dp(hidden, id_mask, speaker, durations).sum() / id_mask.sum(),
        )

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
        speaker = self._speaker(speakers)
        id_mask = length_mask(id_counts, ids.shape[1])
        hidden, mean, log_std = self.enc_p(ids, id_mask)
        log_durations = self.dp.log_durations(hidden, id_mask, speaker, noise(hidden[:, :2]) * scales[2])
        durations = log_durations.exp() * id_mask * scales[1]

        ends = durations.ceil().cumsum(dim=2)
        frame_counts = ends[:, 0, -1].clamp(min=1, max=most_frames).long()
        frames = torch.arange(frame_counts.max(), device=ids.device)  # type: ignore[call-overload]
        alignment = (frames[None, :, None] >= ends[:, :, :-1]).long().sum(dim=2)
        frame_mask = length_mask(frame_counts, frames.shape[0])
        mean, std = _per_frame(mean, alignment), _per_frame(log_std, alignment).exp()
        prior = mean + noise(mean) * std * scales[0]
        latents = self.flow.inverse(prior, frame_mask, speaker) * frame_mask
        return Spoken(self.dec(latents, speaker), latents, durations, alignment, mean, std)

    def _speaker(self, speakers: Tensor | None) -> Tensor | None:
        return None if self.emb_g is None else self.emb_g(speakers)[:, :, None]


def _per_frame(per_symbol: Tensor, alignment: Tensor) -> Tensor:
    return per_symbol.gather(2, alignment[:, None].expand(-1, per_symbol.shape[1], -1))
