"""Dynamic time warping of speech against eSpeak's rendering. Costs are cosine distances, summed over frames."""

import numpy as np
from numpy.typing import NDArray

from voxkiln.train.segmenting.tracks import Frames

# Each frame of speech moves 0 to 3 frames on in the rendering.
STEP_COSTS = (0.12, 0.0, 0.04, 0.2)


def warp(frames: Frames, reference: Frames, entry: Frames) -> tuple[Frames, NDArray[np.int32]]:
    """For each frame of the reference: the least cost of ending there, and the frame at which that path began."""
    reference = reference.astype(np.float32)
    totals, origins, at_once = entry, np.arange(len(reference), dtype=np.int32), max(1, 2_000_000 // len(reference))
    rows = (row for at in range(0, len(frames), at_once) for row in 1 - frames[at : at + at_once] @ reference.T)
    for index, row in enumerate(rows):
        if index:
            best, sources = totals + np.float32(STEP_COSTS[0]), origins.copy()
            for step, cost in enumerate(STEP_COSTS[1:], start=1):
                offered = totals[:-step] + np.float32(cost)
                sources[step:] += (offered < best[step:]) * (origins[:-step] - sources[step:])
                np.minimum(best[step:], offered, out=best[step:])
            totals, origins = best, sources
        totals = totals + row
    return totals, origins


def pairing(frames: Frames, reference: Frames) -> list[int]:
    """The frame of the reference for each frame, from end to end."""
    distances = 1 - frames @ reference.T
    totals = np.full((len(frames), len(reference) + 3), np.inf)
    totals[0, 3], costs = distances[0, 0], np.array(STEP_COSTS[::-1])
    for row in range(1, len(frames)):
        totals[row, 3:] = distances[row] + (np.lib.stride_tricks.sliding_window_view(totals[row - 1], 4) + costs).min(1)
    path = [len(reference) - 1]
    for row in reversed(range(len(frames) - 1)):
        path.append(max(0, path[-1] - 3 + int((totals[row, path[-1] : path[-1] + 4] + costs).argmin())))
    return path[::-1]


def ending_costs(frames: Frames, reference: Frames) -> Frames:
    """For each frame of the reference, the least cost of ending there, from any start."""
    return warp(frames, reference, np.zeros(len(reference), np.float32))[0]
