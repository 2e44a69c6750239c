"""Call the kernels: choose a layer's tiles, and share its jobs among threads."""

import math
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from types import ModuleType
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from voxkiln.runtime.errors import TargetUnavailable, first_line
from voxkiln.runtime.native.packing import CHANNEL_MULTIPLE, Floats, Packed

VECTORS_VARIABLE = "VOXKILN_VECTORS"
NOTHING = np.zeros(0, np.float32)
# A tile's data should fit in the L2 cache. The matrix product takes ROW_MULTIPLE rows at once, or half as many.
TILE_FLOATS, ROW_MULTIPLE = 100_000, 12
FEWEST_BLOCKS, MOST_ROWS = 24, 384
# The fewest multiplications to give a thread. Waking a thread for less would cost more than it saves.
LEAST_SHARE = 8_000_000
SHARES_A_THREAD = 6
CACHE_LINE_FLOATS = 16
PLANS_KEPT = 1024


class Shape(NamedTuple):
    """As in convolution.h."""

    length: int
    rows: int
    inputs: int
    outputs: int
    taps: int
    dilation: int
    stride: int
    front: int
    block: int
    products: int
    blocks: int
    groups: int
    snake: int


@dataclass(frozen=True)
class Operands:
    """A convolution's operands besides its input and weights. Every array has the padded number of channels."""

    channels: Floats
    bias: Floats
    slope: float = 1.0
    snake: bool = False
    gain: float = 1.0
    residual: Floats | None = None
    addend: Floats | None = None


def extension() -> ModuleType:
    try:
        from voxkiln.runtime.native import _kernels
    except ImportError as error:
        raise TargetUnavailable(
            f"Target native needs voxkiln's C extension, which was not built ({first_line(error)}). "
            "Install GCC or Clang and Python's headers, and then install voxkiln again."
        ) from None
    return _kernels


def aligned(count: int) -> Floats:
    """A vector that straddles two cache lines takes twice as long to load."""
    spare = np.empty(count + CACHE_LINE_FLOATS, np.float32)
    return spare[-spare.ctypes.data // 4 % CACHE_LINE_FLOATS :][:count]


class Convolver:
    def __init__(self, threads: int, vectors: str | None = None, kernels: ModuleType | None = None) -> None:
        self._kernels, self.threads = kernels or extension(), threads
        panels = self._kernels.panels()
        self.vectors = vectors or os.environ.get(VECTORS_VARIABLE) or next(iter(panels), "avx2")
        if self.vectors not in panels:
            cure = f"Unset {VECTORS_VARIABLE}" if panels else "Use target cpu"
            raise TargetUnavailable(f"Target native needs {self.vectors}, which this processor lacks. {cure}.")
        self.panel: int = panels[self.vectors]
        self._helpers, self._own = ThreadPoolExecutor(max(1, 2 * (threads - 1)), "native"), threading.local()
        # A small layer takes hardly longer than planning it does, and a tiled decoder's shapes recur.
        self._planned = lru_cache(PLANS_KEPT)(self._plan)

    def __call__(
        self,
        x: Floats,
        kernel: Packed,
        operands: Operands,
        y: Floats,
        *,
        front: int,
        dilation: int = 1,
        stride: int = 1,
        moments: bool = False,
    ) -> NDArray[np.float64] | None:
        """Fills `y`. With `moments`, returns the mean and the mean square of each of its channels.

        The tiles do not depend on the threads, so neither do the samples.
        """
        sizes = (kernel.inputs, kernel.outputs, kernel.taps, dilation, stride, front, kernel.block, len(kernel.spread))
        shape, tiles, scratch_floats = self._planned(Shape(len(x), len(y), *sizes, 0, 0, int(operands.snake)))
        sums = np.empty((tiles, 4, kernel.outputs), np.float32) if moments else NOTHING
        others = [NOTHING if each is None else each for each in (operands.residual, operands.addend)]
        arrays = (x, operands.channels, kernel.spread, kernel.combine, kernel.weights, operands.bias, *others, y, sums)
        jobs, work = tiles * shape.groups, len(y) * kernel.weights.size // kernel.block
        count = 1 if self.threads == 1 else max(1, min(jobs, work // LEAST_SHARE, SHARES_A_THREAD * self.threads))
        shares = iter([(jobs * share // count, jobs * (share + 1) // count) for share in range(count)])

        def take_shares() -> None:
            if len(getattr(self._own, "scratch", NOTHING)) < scratch_floats:
                self._own.scratch = aligned(scratch_floats)
            for share in shares:
                own = (*arrays, self._own.scratch)
                self._kernels.convolve(self.vectors, shape, operands.slope, operands.gain, own, *share)

        helpers = [self._helpers.submit(take_shares) for _ in range(min(self.threads, count) - 1)]
        take_shares()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
        return _moments(sums) if moments else None

    def _plan(self, untiled: Shape) -> tuple[Shape, int, int]:
        """The shape with its tiling, the number of tiles, and the floats of scratch memory that a job needs."""
        blocks, groups = _tiling(untiled)
        shape = untiled._replace(blocks=blocks, groups=groups)
        tiles, scratch_floats = self._kernels.sizes(shape)
        return shape, tiles, scratch_floats

    def close(self) -> None:
        self._helpers.shutdown()


def _moments(sums: Floats) -> NDArray[np.float64]:
    """Each channel's mean and mean square, from the tiles' partial sums that convolution.h describes."""
    steps, origin, total, squares = sums.astype(np.float64).swapaxes(0, 1)
    about_zero = np.stack([total + steps * origin, squares + (2 * total + steps * origin) * origin])
    return np.asarray(about_zero.sum(axis=1) / steps.sum(axis=0))


def _tiling(shape: Shape) -> tuple[int, int]:
    """The number of blocks in a tile, and of channel groups."""
    width, products = max(shape.inputs, shape.outputs), shape.products
    weights = (products or shape.taps) * shape.inputs * shape.outputs
    fitting = TILE_FLOATS // (width * (products + 1 + shape.block * shape.stride))
    # Each tile reads all the weights, so a large layer's tiles should be long.
    fewest = FEWEST_BLOCKS * (1 if products or weights < TILE_FLOATS else 10)
    most = max(fewest, min(fitting, MOST_ROWS // shape.block) // ROW_MULTIPLE * ROW_MULTIPLE)
    # Each phase of a dilation is tiled alone.
    needed = math.ceil(math.ceil(shape.rows / shape.dilation) / shape.block)
    tiles = math.ceil(needed / most)
    blocks = math.ceil(needed / tiles / ROW_MULTIPLE) * ROW_MULTIPLE
    splits = not products and tiles * shape.dilation < 8 and weights > TILE_FLOATS
    return blocks, math.gcd(shape.outputs // CHANNEL_MULTIPLE, 8) if splits else 1
