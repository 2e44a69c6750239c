"""Initialise a posterior encoder for a voice that came without one.

The voice speaks, which gives pairs of audio and the latents behind it. Ridge regression from a few frames of
log spectrogram to those latents sets the encoder's shortcut, and the residual sets its standard deviation.
"""

import time
from collections.abc import Sequence
from itertools import cycle

import torch
from torch.nn import functional

from voxkiln.runtime.console import progress
from voxkiln.train.data.spectra import Spectra
from voxkiln.train.vits.generator import Generator
from voxkiln.train.vits.latents import SHORTCUT_FRAMES, log_features

PENALTY = 1000.0


@torch.no_grad()
def fit_posterior(
    generator: Generator, spectra: Spectra, sentences: Sequence[Sequence[int]], frames: int, seconds: float | None
) -> None:
    """Stops at `frames` of speech, or sooner if `seconds` run out."""
    encoder, started = generator.enc_q, time.monotonic()
    assert encoder.shortcut is not None
    device = encoder.shortcut.weight.device
    inputs, targets = [], []
    for number, ids in progress(enumerate(cycle(sentences)), "sentences spoken to fit the posterior", None):
        # Full noise, since the posterior has to cover all that the prior can produce.
        scales = torch.tensor([1.0, 1.0, 0.8], device=device)
        count, speaker = (torch.tensor([n], device=device) for n in (len(ids), number % generator.size.speakers))
        spoken = generator.speak(torch.tensor([ids], device=device), count, scales, speaker)
        features = functional.pad(log_features(spectra.linear(spoken.audio))[0], (SHORTCUT_FRAMES // 2,) * 2)
        inputs.append(features.unfold(1, SHORTCUT_FRAMES, 1).transpose(0, 1).flatten(1))
        targets.append(spoken.latents[0].T)
        if sum(map(len, targets)) >= frames or (seconds and time.monotonic() - started > seconds):
            break

    x, y = torch.cat(inputs), torch.cat(targets)
    x_mean, y_mean = x.mean(dim=0), y.mean(dim=0)
    x -= x_mean
    y -= y_mean
    gram = (x.T @ x).double() + PENALTY * torch.eye(x.shape[1], device=device)
    weights = torch.linalg.solve(gram, (x.T @ y).double()).float()
    assert encoder.shortcut.bias is not None and encoder.proj.bias is not None
    encoder.shortcut.weight.copy_(weights.T.reshape_as(encoder.shortcut.weight))
    encoder.shortcut.bias.copy_(y_mean - x_mean @ weights)
    encoder.proj.bias[y.shape[1] :] = (y - x @ weights).square().mean(dim=0).sqrt().clamp(min=1e-2).log()
