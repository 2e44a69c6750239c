"""Check and blend voices that are style vectors."""

import re
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxkiln.runtime.errors import InputError, unknown

# The values in published voices are all below 10.
LARGEST_VALUE = 100
_WEIGHTED = re.compile(r"([^()]+?) ?(?:\((\d{1,6}(?:\.\d*)?|\.\d+)\))?")


def style_fault(style: NDArray[Any]) -> str | None:
    """Why these values cannot be a voice, or None if they look sound."""
    if not np.isfinite(style).all():
        return "has values that are not finite"
    if (peak := np.abs(style).max()) > LARGEST_VALUE:
        return f"has values up to {peak:.3g}, where a voice stays under {LARGEST_VALUE}"
    return None if np.ptp(style) else "has one value throughout"


def blend(voice: str, known: Collection[str]) -> dict[str, float]:
    """Each voice's share in `a`, `a+b` or `a(2)+b(1)`."""
    if voice in known:
        return {voice: 1.0}
    weights: dict[str, float] = {}
    for part in voice.split("+"):
        if not (parts := _WEIGHTED.fullmatch(part.strip())):
            raise InputError(f"{voice!r} is not a voice or a blend. Write a blend as a+b or a(2)+b(1).", field="voice")
        if parts[1] not in known:
            raise unknown("voice", parts[1], known)
        weights[parts[1]] = weights.get(parts[1], 0) + float(parts[2] or 1)
    if not (total := sum(weights.values())):
        raise InputError(f"The weights in {voice!r} are all 0. Make at least one positive.", field="voice")
    return {name: weight / total for name, weight in weights.items()}


def mixed(shares: Mapping[str, float], style_of: Callable[[str], NDArray[np.float32]]) -> NDArray[np.float32]:
    return np.asarray(sum(share * style_of(name) for name, share in shares.items()), np.float32)
