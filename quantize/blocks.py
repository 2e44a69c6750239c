"""Which ggml type a tensor is stored in, and how far that may move its values."""

from typing import Literal

import numpy as np
from gguf import GGML_QUANT_SIZES, GGMLQuantizationType
from numpy.typing import NDArray

Precision = Literal["q8_0", "bf16"]
F32, F16, BF16, Q8_0 = (GGMLQuantizationType[name] for name in ("F32", "F16", "BF16", "Q8_0"))
BLOCK = GGML_QUANT_SIZES[Q8_0][0]
# Half a unit in the last place: relative for normal numbers, and absolute below them.
_ROUNDING = {F32: (0.0, 0.0), F16: (2.0**-11, 2.0**-25), BF16: (2.0**-8, 2.0**-134)}


def storage_type(shape: tuple[int, ...], precision: Precision) -> GGMLQuantizationType:
    """Vectors, gains and pointwise kernels are small and sensitive. Q8_0 needs matrix rows of whole blocks."""
    if len(shape) < 2 or 1 in shape:
        return F32
    return Q8_0 if precision == "q8_0" and len(shape) == 2 and shape[-1] % BLOCK == 0 else BF16


def within_rounding(source: NDArray[np.float32], stored: NDArray[np.float32], kind: GGMLQuantizationType) -> bool:
    """Whether every stored value differs from its source by no more than this type's rounding error."""
    if source.shape != stored.shape:
        return False
    if kind == Q8_0:
        source, stored = source.reshape(-1, BLOCK), stored.reshape(-1, BLOCK)
        step = np.abs(source).max(axis=1, keepdims=True) / 127
        # Half a step, and up to 127 times the rounding of the step itself, which is stored as F16.
        relative, absolute = _ROUNDING[F16]
        allowed = step * 0.5001 + 127 * (step * relative + absolute)
    else:
        relative, absolute = _ROUNDING[kind]
        allowed = np.abs(source) * relative + absolute
    return bool((np.abs(stored - source) <= allowed).all())
