"""The matrices of a Winograd convolution, and which size of them is cheapest for a layer.

A block of outputs is `combine @ ((kernel @ taps) * (spread @ inputs))`. The three matrices evaluate and interpolate
polynomials (Toom-Cook). A real point costs one product, but only eight of them are accurate in float32. The rest are
pairs on the unit circle, as in a DFT, at three products a pair.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float64]
REAL_POINTS = (0.0, np.inf, 1.0, -1.0, 2.0, -2.0, 0.5, -0.5)
LARGEST_BLOCK = 32
# Nanoseconds on one AVX2 core. Only their ratios matter. Constants, so that a graph does not depend on who built it.
PRODUCT_NS, TRANSFORM_NS, VALUE_NS, WEIGHT_NS = 0.028, 0.03, 0.2, 1.0


@dataclass(frozen=True)
class Transform:
    # [products, inputs of a block]
    spread: Matrix
    # [products, taps]
    kernel: Matrix
    # [outputs of a block, products]
    combine: Matrix


@cache
def transform(taps: int, outputs: int) -> Transform:
    size = taps + outputs - 1
    reals, pairs = _points(size)
    # A pair's three products are re*re, im*im and (re+im)*(re+im). This turns them into the complex product.
    parts = np.zeros((size, reals + 3 * pairs))
    parts[:reals, :reals] = np.eye(reals)
    parts[reals:, reals:] = np.kron(np.eye(pairs), [[1, -1, 0], [-1, -1, 1]])
    independent = [row for row in range(parts.shape[1]) if row < reals or (row - reals) % 3 < 2]
    interpolation = np.linalg.solve(_evaluation(size, size)[independent], parts)
    matrices = interpolation.T, _evaluation(size, taps), _evaluation(size, outputs).T
    # Rounded, so that the last bits of a linear algebra library do not reach the file.
    return Transform(*(np.round(matrix, 11) + 0.0 for matrix in matrices))


def cheapest_block(taps: int, channels_in: int, channels_out: int, length: int) -> int:
    """The fastest number of outputs per block. Larger blocks need fewer products, but more transforms and weights."""

    def cost(outputs: int) -> float:
        size = taps + outputs - 1
        reals, pairs = _points(size)
        products = reals + 3 * pairs
        weights = products * channels_in * channels_out
        transforms = products * (size * channels_in + outputs * channels_out)
        values = (3 * size + 2 * products) * channels_in + 2 * products * channels_out
        block = PRODUCT_NS * weights + TRANSFORM_NS * transforms + VALUE_NS * values
        return block * (length / outputs + 1) + WEIGHT_NS * weights

    return min(range(2, max(LARGEST_BLOCK - taps + 2, 3)), key=cost)


def _points(size: int) -> tuple[int, int]:
    pairs = max(0, size - len(REAL_POINTS) + 1) // 2
    return size - 2 * pairs, pairs


def _evaluation(size: int, coefficients: int) -> Matrix:
    """One row for each product. Outside the unit circle, a row is scaled to end in 1."""
    reals, pairs = _points(size)
    powers = np.arange(coefficients)
    rows = [point**powers if abs(point) <= 1 else (1 / point) ** powers[::-1] for point in REAL_POINTS[:reals]]
    for pair in range(1, pairs + 1):
        angles = np.pi * pair / (pairs + 1) * powers
        rows += [np.cos(angles), np.sin(angles), np.cos(angles) + np.sin(angles)]
    return np.array(rows)
