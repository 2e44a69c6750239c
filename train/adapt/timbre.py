"""Learn a mapping from the base voice's spectral envelopes to the new speaker's."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from voxkiln.runtime.console import progress
from voxkiln.train.adapt.envelopes import BANDS, cosine_basis
from voxkiln.train.adapt.warping import match_frames

WIDTH, CROPS, CROP_FRAMES, RATE = 192, 24, 40, 3e-3
# The worst-matched frames are mostly pauses and breaths that only one reading has.
MATCHES_KEPT = 0.85
# A frame's level depends on emphasis more than on the speaker, so most of an error in it is forgiven.
LEVEL_FORGIVEN = 0.7
# Regression averages, which blurs formants. Predictions are spread out again by up to this factor, to this power.
MOST_SPREAD, SPREAD_POWER = 1.6, 1.3


def convert_envelopes(ours: Sequence[Tensor], theirs: Sequence[Tensor], steps: int) -> list[Tensor]:
    """Convert the base's envelopes, `ours`, to the new speaker. `theirs` are the speaker's, for the same sentences."""
    matches = [match_frames(*pair) for pair in zip(ours, theirs, strict=True)]
    source = torch.cat(list(ours), dim=1)
    target = torch.cat([envelope[:, index] for envelope, (index, _) in zip(theirs, matches, strict=True)], dim=1)
    costs = torch.cat([cost for _, cost in matches])

    predicted = _regress(source, target, costs <= costs.quantile(MATCHES_KEPT), steps)
    basis, centre = cosine_basis(BANDS), predicted.mean(dim=1, keepdim=True)
    shape = basis @ (predicted - centre)
    spread = ((basis @ target).std(dim=1) / shape.std(dim=1).clamp(min=1e-6)).clamp(max=MOST_SPREAD)
    converted = centre + basis.T @ (shape * spread[:, None] ** SPREAD_POWER)
    return list(converted.split([envelope.shape[1] for envelope in ours], dim=1))


def _regress(source: Tensor, target: Tensor, trusted: Tensor, steps: int) -> Tensor:
    centre, scale = target.mean(dim=1, keepdim=True), target.std(dim=1).mean()
    x, y = (source - source.mean(dim=1, keepdim=True)) / source.std(dim=1).mean(), (target - centre) / scale
    correction = nn.Sequential(
        nn.Conv1d(BANDS, WIDTH, 5, padding=4, dilation=2),
        nn.GELU(),
        nn.Dropout(0.1),
        nn.Conv1d(WIDTH, WIDTH, 1),
        nn.GELU(),
        nn.Conv1d(WIDTH, BANDS, 1),
    )
    optimizer = torch.optim.AdamW(correction.parameters(), RATE, weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, RATE, total_steps=max(steps, 10))
    with torch.enable_grad():
        for _ in progress(range(steps), "learning the timbre", steps):
            frames = (torch.randint(x.shape[1], (CROPS, 1)) + torch.arange(CROP_FRAMES)) % x.shape[1]
            heard, wanted = x[:, frames].transpose(0, 1), y[:, frames].transpose(0, 1)
            error = heard + correction(heard) - wanted
            optimizer.zero_grad()
            (
                (error - LEVEL_FORGIVEN * error.mean(dim=1, keepdim=True)).abs() * trusted[frames][:, None]
            ).mean().backward()
            optimizer.step()
            schedule.step()
    predicted: Tensor = (x + correction.eval()(x)) * scale + centre
    return predicted
