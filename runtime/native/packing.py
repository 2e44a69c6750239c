"""A stored kernel in the form that the C code reads: padded, transformed where that saves work, and cut into panels."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from voxkiln.runtime.native.toom_cook import transform

Floats = NDArray[np.float32]
CHANNEL_MULTIPLE = 32
# A longer block needs fewer products still, but rounds worse, and its weights outgrow the cache.
LONGEST_SPAN = 24
# Layers this wide see a few hundred steps, so reading transformed weights would cost more than it saves.
WIDEST_FOR_WINOGRAD = 300_000
# Costs relative to one multiplication of the main product: a transform's multiplication, a move, and a weight read.
TRANSFORM_COST, VALUE_COST, WEIGHT_COST = 1.15, 10, 27
# However long the signal is, the weights are read again after this many steps.
LONGEST_USE = 2500


@dataclass(frozen=True)
class Packed:
    taps: int
    # The numbers of channels, including padding.
    inputs: int
    outputs: int
    block: int
    spread: Floats
    combine: Floats
    weights: Floats


def padded(channels: int) -> int:
    return math.ceil(channels / CHANNEL_MULTIPLE) * CHANNEL_MULTIPLE


def cheapest_block(taps: int, inputs: int, outputs: int, steps: int) -> int:
    """The fastest Winograd block size for a signal of about `steps` steps. 1 means a direct convolution."""
    reading = WEIGHT_COST * inputs * outputs / min(steps, LONGEST_USE)

    def cost(block: int) -> float:
        if block == 1:
            return taps * (inputs * outputs + reading)
        products, span = transform(taps, block).spread.shape
        moving = TRANSFORM_COST * (span * inputs + block * outputs) + VALUE_COST * (inputs + outputs)
        return float(products * (inputs * outputs + moving) / block + products * reading)

    if taps == 1 or inputs * outputs > WIDEST_FOR_WINOGRAD:
        return 1
    return min(range(1, max(2, LONGEST_SPAN - taps + 2)), key=cost)


def pack(kernel: Floats, panel: int, block: int | None = None, steps: int = LONGEST_USE) -> Packed:
    """`kernel` is [outputs, inputs, taps]."""
    outputs, inputs, taps = padded(kernel.shape[0]), padded(kernel.shape[1]), kernel.shape[2]
    kernel = np.pad(kernel, [(0, outputs - kernel.shape[0]), (0, inputs - kernel.shape[1]), (0, 0)])
    by_panel, block = kernel.reshape(-1, panel, inputs, taps), block or cheapest_block(taps, inputs, outputs, steps)
    if block == 1:
        nothing = np.zeros((0, 0), np.float32)
        return Packed(taps, inputs, outputs, 1, nothing, nothing, np.ascontiguousarray(by_panel.transpose(0, 3, 2, 1)))
    matrices = transform(taps, block)
    weights = np.tensordot(matrices.kernel, by_panel.transpose(3, 0, 2, 1), 1)
    spread, combine = (np.ascontiguousarray(each, np.float32) for each in (matrices.spread, matrices.combine))
    return Packed(taps, inputs, outputs, block, spread, combine, np.ascontiguousarray(weights, np.float32))


def by_phase(kernel: Floats, stride: int) -> Floats:
    """A transposed convolution's [inputs, outputs, taps], as a plain one whose channels are [phase, padded outputs]."""
    inputs, outputs, taps = kernel.shape
    kernel = np.pad(kernel, [(0, 0), (0, padded(outputs) - outputs), (0, -taps % stride)])
    # A convolution correlates, so the taps run backwards.
    phases = kernel.reshape(inputs, padded(outputs), -1, stride)[:, :, ::-1]
    return phases.transpose(3, 1, 0, 2).reshape(stride * padded(outputs), inputs, -1)


def by_step(kernel: Floats) -> Floats:
    """Turn a one-output kernel into a strided kernel whose channels are consecutive steps, to fill every SIMD lane."""
    shifted = (np.pad(kernel[0], [(0, 0), (step, CHANNEL_MULTIPLE - 1 - step)]) for step in range(CHANNEL_MULTIPLE))
    return np.stack(list(shifted))
