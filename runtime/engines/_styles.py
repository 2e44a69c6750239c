"""What the families whose voices are style vectors ask of one."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# The makers' voices stay within single digits.
LARGEST_VALUE = 100


def style_fault(style: NDArray[Any]) -> str | None:
    """Why this cannot be a voice, if it plainly cannot."""
    if not np.isfinite(style).all():
        return "has values that are not finite"
    if (peak := np.abs(style).max()) > LARGEST_VALUE:
        return f"has values up to {peak:.3g}, where a voice stays under {LARGEST_VALUE}"
    return None if np.ptp(style) else "has one value throughout"
