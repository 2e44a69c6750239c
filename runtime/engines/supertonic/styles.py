"""A voice is two small tensors in a JSON file."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxkiln.runtime.blending import style_fault
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.storage import read_json

SHAPES = {"style_ttl": (1, 50, 256), "style_dp": (1, 8, 16)}
MAKERS_VOICES = [f"{sex}{number}" for sex in "FM" for number in range(1, 6)]


@dataclass(frozen=True)
class Style:
    # `ttl` is for the text encoder and the estimator, and `dp` is for the duration predictor.
    ttl: NDArray[np.float32]
    dp: NDArray[np.float32]


def in_order(voices: Iterable[str]) -> list[str]:
    """The makers' voices come first, so that adding a voice does not change the default."""
    return sorted(voices, key=lambda name: (name not in MAKERS_VOICES, name))


def read_style(path: Path) -> Style:
    content = read_json(path)
    return Style(_tensor(path, content, "style_ttl"), _tensor(path, content, "style_dp"))


def _tensor(path: Path, content: Any, key: str) -> NDArray[np.float32]:
    try:
        tensor = np.array(content[key]["data"], np.float32).reshape(content[key]["dims"])
    except (KeyError, TypeError, ValueError):
        raise InputError(f"{path} is not a Supertonic voice: it needs {key} with dims and matching data.") from None
    if tensor.shape != SHAPES[key]:
        raise InputError(f"{path}: {key} has dims {list(tensor.shape)}, and the model takes {list(SHAPES[key])}.")
    if fault := style_fault(tensor):
        raise InputError(f"{path}: {key} {fault}. Export the voice again.")
    return tensor
