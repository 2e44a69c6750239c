"""convolution.h describes the shape, the arrays and the jobs."""

import numpy as np
from numpy.typing import NDArray

def panels() -> dict[str, int]:
    """For each kind of vector that this processor has, the widest first: how its weights are packed."""

def sizes(shape: tuple[int, ...], /) -> tuple[int, int]:
    """The number of tiles, and the floats of scratch that a thread needs."""

def convolve(
    vectors: str,
    shape: tuple[int, ...],
    slope: float,
    gain: float,
    arrays: tuple[NDArray[np.float32], ...],
    first_job: int,
    last_job: int,
    /,
) -> None:
    """Without the GIL. Raises ValueError, before it reads anything, if the sizes disagree."""
