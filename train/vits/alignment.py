"""Monotonic alignment search, in numpy so that nothing has to be compiled."""

import numpy as np
import torch
from torch import Tensor


@torch.no_grad()
def log_likelihoods(frames: Tensor, mean: Tensor, log_std: Tensor) -> Tensor:
    """Each frame's log density under each symbol's Gaussian, less a constant: [batch, frames, symbols].

    `frames` is [batch, latent, frames], and the other two are [batch, latent, symbols].
    """
    precision = torch.exp(-2 * log_std)
    own = (-log_std - 0.5 * mean**2 * precision).sum(dim=1, keepdim=True)
    by_frame = frames.transpose(1, 2)
    return own + by_frame @ (mean * precision) - 0.5 * by_frame**2 @ precision


def monotonic_alignment(scores: Tensor, frame_counts: Tensor, symbol_counts: Tensor) -> Tensor:
    """The likeliest symbol index of each frame, [batch, frames], from `scores` [batch, frames, symbols].

    It starts on the first symbol, ends on the last, and moves on by at most one a frame. The counts are [batch], and
    each clip needs at least as many frames as symbols.
    """
    table = scores.detach().float().cpu().numpy()
    batch, frames, symbols = table.shape
    # Column 0 is a wall before the first symbol.
    best = np.full((batch, symbols + 1), -np.inf)
    best[:, 1] = table[:, 0, 0]
    moved_on = np.zeros((frames, batch, symbols), bool)
    for frame in range(1, frames):
        stay, advance = best[:, 1:], best[:, :-1]
        np.greater(advance, stay, out=moved_on[frame])
        best[:, 1:] = np.maximum(stay, advance) + table[:, frame]

    path = np.empty((batch, frames), np.int64)
    clips, ends, symbol = np.arange(batch), frame_counts.cpu().numpy(), symbol_counts.cpu().numpy() - 1
    for frame in reversed(range(frames)):
        path[:, frame] = symbol
        symbol = symbol - (moved_on[frame, clips, symbol] & (frame < ends))
    return torch.from_numpy(path).to(scores.device)
