"""Find each symbol's duration in a recording, by dynamic time warping against Kokoro's speech of the same text."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from voxkiln.train.clone.room import Room
from voxkiln.train.clone.spectra import SIZE, mel_bank

BANDS, CEPSTRA = 40, 14
# The cost of advancing 0, 1, 2, 3 or 4 of Kokoro's steps during one step of the recording.
MOVE_COSTS = np.array([0.08, 0, 0.15, 0.5, 0.9], np.float32)[:, None]
# Kokoro's silence at either end may be longer than the recording's, so this many of its steps can be passed over.
FREE_STEPS = 12


@dataclass(frozen=True)
class Alignment:
    # Each symbol's duration, in frames of the recording.
    durations: Tensor
    # For each step of the recording, the step of Kokoro's speech that says the same.
    path: Tensor
    # The mean distance along the path. It is high where the text is not what was said.
    cost: float


def align(recorded: Tensor, spoken: Tensor, durations: Tensor, room: Room) -> Alignment | None:
    """Align two power spectra. `durations` belong to `spoken`. None if the text is far too long for the recording."""
    frames, bank = recorded.shape[1] // 2, mel_bank(SIZE, BANDS, 60, min(7000, room.bandwidth_hz))
    if frames < len(durations) or spoken.shape[1] > (len(MOVE_COSTS) - 1) * (recorded.shape[1] - 1):
        return None
    # Both spectra get the same floor, so that the room's noise matches Kokoro's silence.
    floor = bank @ room.noise() + 1e-5
    theirs, ours = torch.maximum(bank @ recorded, 1.5 * floor) + floor / 2, bank @ spoken + 2 * floor
    path, cost = _warp((1 - _features(theirs) @ _features(ours).T).numpy())

    steps = np.arange(len(path))
    ends = np.interp(2 * durations.cumsum(0).numpy() - 0.5, path + 1e-6 * steps, steps + 0.5) / 2
    # Each symbol needs a frame. A symbol that got no frame takes time equally from both sides.
    fewest = np.arange(1, len(ends) + 1)
    spare = ends.round() - fewest
    spare = (np.maximum.accumulate(spare) + np.minimum.accumulate(spare[::-1])[::-1]) / 2
    whole_ends = spare.round().astype(np.int64).clip(0, frames - len(ends)) + fewest
    whole_ends[-1] = frames
    return Alignment(torch.from_numpy(np.diff(whole_ends, prepend=0)), torch.from_numpy(path), cost)


def _features(mel: Tensor) -> Tensor:
    """For each step, a unit vector of cepstra and their slopes, with the speaker's mean subtracted."""
    cepstra = _cosines() @ mel.log()
    cepstra = (cepstra - cepstra.mean(dim=1, keepdim=True)) / (cepstra.std(dim=1, keepdim=True) + 1e-6).sqrt()
    cepstra[0] *= 0.7
    return functional.normalize(torch.cat([cepstra, 1.5 * torch.gradient(cepstra, dim=1)[0]]), dim=0).T


@cache
def _cosines() -> Tensor:
    return functional.normalize((torch.pi / BANDS * torch.arange(CEPSTRA)[:, None] * (torch.arange(BANDS) + 0.5)).cos())


def _warp(distances: NDArray[np.float32]) -> tuple[NDArray[np.int64], float]:
    """The cheapest column for each row, never going back, and that path's mean cost."""
    columns, longest = distances.shape[1], len(MOVE_COSTS) - 1
    best, moves = np.where(np.arange(columns) < FREE_STEPS, distances[0], np.inf), []
    for row in distances[1:]:
        padded = np.pad(best, (longest, 0), constant_values=np.inf)
        reached = np.lib.stride_tricks.sliding_window_view(padded, columns)[::-1] + MOVE_COSTS
        moves.append(reached.argmin(axis=0).astype(np.int8))
        best = reached.min(axis=0) + row
    path = [max(0, columns - FREE_STEPS) + int(best[-FREE_STEPS:].argmin())]
    cost = float(best[path[0]]) / len(distances)
    for move in reversed(moves):
        path.append(path[-1] - int(move[path[-1]]))
    return np.array(path[::-1]), cost
