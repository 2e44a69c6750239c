"""Synthesis for the adaptation, which keeps the latents, the prior and the noise beside the audio."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from voxkiln.eval.side_by_side import side_by_side
from voxkiln.runtime.audio.samples import Audio
from voxkiln.train.vits.generator import Generator

Ids = Sequence[int]
Scales = tuple[float, float, float]


@dataclass(frozen=True)
class Narration:
    """Tensors are [channels, frames]."""

    audio: Audio
    latents: Tensor
    prior_mean: Tensor
    prior_std: Tensor
    noise: Tensor


def narrate(generator: Generator, ids: Ids, scales: Scales, seed: int) -> Narration:
    source, draws = torch.Generator().manual_seed(seed), []

    def noise(like: Tensor) -> Tensor:
        draws.append(torch.randn(like.shape, generator=source))
        return draws[-1]

    spoken = generator.speak(torch.tensor([ids]), torch.tensor([len(ids)]), torch.tensor(scales), None, noise)
    mean, std = generator.prior(spoken)
    return Narration(spoken.audio[0, 0].numpy(), spoken.latents[0], mean[0], std[0], draws[-1][0])


def narrate_each(generator: Generator, sentences: Sequence[Ids], scales: Scales) -> Iterator[Narration]:
    return side_by_side(lambda entry: narrate(generator, entry[1], scales, entry[0]), enumerate(sentences))


def length_scale_for(generator: Generator, sentences: Sequence[Ids], noise_w: float, frames: int) -> float:
    """The scale at which the sentences last `frames` in all."""
    parts = []
    for ids in sentences:
        mask = torch.ones(1, 1, len(ids))
        hidden = generator.enc_p(torch.tensor([ids]), mask)[0]
        parts.append(generator.dp.log_durations(hidden, mask, None, torch.randn(1, 2, len(ids)) * noise_w).flatten())
    durations = torch.cat(parts).exp()
    # Each duration is rounded up, so the total is not proportional to the scale.
    scales = torch.arange(40, 301) / 100
    totals = torch.stack([(durations * scale).ceil().sum() for scale in scales])
    return round(float(scales[(totals - frames).abs().argmin()]), 2)
