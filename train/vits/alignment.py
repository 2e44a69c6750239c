"""Monotonic alignment search, on the device of its input and with nothing to compile."""

import torch
from torch import Tensor
from torch.nn import functional


@torch.no_grad()
def log_likelihoods(frames: Tensor, mean: Tensor, log_std: Tensor) -> Tensor:
    """Each frame's log density under each symbol's Gaussian, less a constant: [batch, frames, symbols].

    `frames` is [batch, latent, frames], and the other two are [batch, latent, symbols].
    """
    precision = torch.exp(-2 * log_std)
    own = (-log_std - 0.5 * mean**2 * precision).sum(dim=1, keepdim=True)
    by_frame = frames.transpose(1, 2)
    return own + by_frame @ (mean * precision) - 0.5 * by_frame**2 @ precision


@torch.no_grad()
def monotonic_alignment(scores: Tensor, frame_counts: Tensor, symbol_counts: Tensor) -> Tensor:
    """The likeliest symbol index of each frame, [batch, frames], from `scores` [batch, frames, symbols].

    It starts on the first symbol, ends on the last, and moves on by at most one a frame. The counts are [batch], and
    each clip needs at least as many frames as symbols.

    The loop is over symbols, which are fewer than frames. A symbol's delay is how many frames after its own index it
    starts. Delays never fall, so the best one up to each limit is a running maximum.
    """
    batch, frames, symbols = scores.shape
    by_symbol = scores.permute(2, 0, 1).double()
    # What a path gains by staying on a symbol up to a frame, over being on the next one all along.
    gains = functional.pad((by_symbol[:-1] - by_symbol[1:]).cumsum(dim=2), (0, symbols))
    positions, indices = (torch.arange(size, device=scores.device) for size in (frames, symbols))
    best, chosen = by_symbol.new_zeros(batch, frames), [torch.zeros_like(positions).expand(batch, -1)]
    for symbol in range(symbols - 1):
        best, delays = (best + gains[symbol, :, symbol : symbol + frames]).cummax(dim=1)
        chosen.append(delays)

    # A padding symbol passes the delay on unchanged.
    choices = torch.where(indices[:, None, None] < symbol_counts[:, None], torch.stack(chosen), positions)
    delay, backwards = (frame_counts - symbol_counts)[:, None], []
    for choice in reversed(choices.unbind()):
        backwards.append(delay := choice.gather(1, delay))
    starts = torch.cat(backwards[::-1], dim=1) + indices
    started = torch.searchsorted(starts, positions.repeat(batch, 1), right=True)
    return torch.minimum(started, symbol_counts[:, None]) - 1
