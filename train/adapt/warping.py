"""Match the frames of two readings of one sentence, by dynamic time warping."""

import numpy as np
import torch
from librosa.sequence import dtw
from torch import Tensor
from torch.nn import functional

from voxkiln.train.adapt.envelopes import cosine_basis

# The top bands and the higher cepstra are left out, since they tell speakers apart more than phonemes.
BANDS_USED, COEFFICIENTS = 43, 14
# The cost of repeating a frame, as a share of the mean distance.
HOLDING_COST = 0.25


def match_frames(ours: Tensor, theirs: Tensor) -> tuple[Tensor, Tensor]:
    """For each frame of `ours`, the index of the matching frame of `theirs`, and the distance between them."""
    costs = torch.cdist(_features(ours), _features(theirs)).double().numpy()
    holding = HOLDING_COST * costs.mean()
    _, path = dtw(C=costs, weights_add=np.array([0, holding, holding]))
    matched = np.round(np.bincount(path[:, 0], path[:, 1]) / np.bincount(path[:, 0])).astype(np.int64)
    return torch.from_numpy(matched), torch.from_numpy(costs[np.arange(len(costs)), matched]).float()


def _features(envelope: Tensor) -> Tensor:
    shape = cosine_basis(BANDS_USED)[:COEFFICIENTS] @ envelope[:BANDS_USED]
    shape = (shape - shape.mean(dim=1, keepdim=True)) / shape.std(dim=1, keepdim=True).clamp(min=1e-6).sqrt()
    padded = functional.pad(shape, (1, 1), mode="replicate")
    return torch.cat([shape, padded[:, 2:] - padded[:, :-2]]).T
