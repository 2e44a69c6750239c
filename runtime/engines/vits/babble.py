"""Utterances to calibrate on. They need no text in the voice's language, and give away none."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

# Even, so that the blank between two symbols keeps its place.
IDS_PER_RUN = 8
FEWEST_RUNS, MOST_RUNS = 2, 16


def babble(sequences: Sequence[NDArray[np.int64]], generator: np.random.Generator) -> Iterator[list[int]]:
    """Without end: short runs of the given ids, in a new order. Each run is used once before any is used again."""
    runs = [ids[start : start + IDS_PER_RUN] for ids in sequences for start in range(0, len(ids), IDS_PER_RUN)]
    waiting: list[int] = []
    while True:
        count = int(generator.integers(FEWEST_RUNS, MOST_RUNS))
        while len(waiting) < count:
            waiting += generator.permutation(len(runs)).tolist()
        yield np.concatenate([runs[index] for index in waiting[:count]]).tolist()
        del waiting[:count]
