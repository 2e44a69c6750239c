"""Match the frames of two readings of one sentence, by dynamic time warping."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from voxkiln.runtime.measures import cheapest_along
from voxkiln.train.adapt.envelopes import cosine_basis

# Speakers differ most in the top bands and in the finer shape, and sounds differ in the rest.
BANDS_USED, COEFFICIENTS = 43, 14
# What holding a frame costs, as a share of the mean distance.
HOLDING_COST = 0.25


def match_frames(ours: Tensor, theirs: Tensor) -> tuple[Tensor, Tensor]:
    """For each frame of our envelope, the index of theirs that it matches, and how far apart the two are."""
    costs = torch.cdist(_features(ours), _features(theirs)).double().numpy()
    holding = HOLDING_COST * costs.mean()
    totals = np.full((costs.shape[0] + 1, costs.shape[1] + 1), np.inf)
    totals[0, 0] = 0
    for row, cost in enumerate(costs):
        entered = np.minimum(totals[row, :-1], totals[row, 1:] + holding) + cost
        totals[row + 1, 1:] = cheapest_along(entered, cost + holding)

    sums, counts = np.zeros(len(costs)), np.zeros(len(costs))
    row, column = costs.shape
    while row and column:
        sums[row - 1] += column - 1
        counts[row - 1] += 1
        _, row, column = min(
            (totals[row - 1, column - 1], row - 1, column - 1),
            (totals[row - 1, column] + holding, row - 1, column),
            (totals[row, column - 1] + holding, row, column - 1),
        )
    matched = np.round(sums / counts).astype(np.int64)
    return torch.from_numpy(matched), torch.from_numpy(costs[np.arange(len(costs)), matched]).float()


def _features(envelope: Tensor) -> Tensor:
    shape = cosine_basis(BANDS_USED)[:COEFFICIENTS] @ envelope[:BANDS_USED]
    shape = (shape - shape.mean(dim=1, keepdim=True)) / shape.std(dim=1, keepdim=True).clamp(min=1e-6).sqrt()
    padded = functional.pad(shape, (1, 1), mode="replicate")
    return torch.cat([shape, padded[:, 2:] - padded[:, :-2]]).T
