"""A Winograd convolution of a signal held as `Rows`, written as a gather and three matrix products.

The stored weight stays as it is. The nodes that transform it have constant inputs, so a runtime folds them on loading.
"""

import math
from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from voxkiln.convert.rewrites.rows import Rows, Timeline, blocked, count_to, rows_at, with_spare_row
from voxkiln.convert.writers import Builder
from voxkiln.runtime.native.toom_cook import Transform, cheapest_block, transform


@dataclass(frozen=True)
class Layer:
    weight: ir.Value
    bias: ir.Value | None
    channels_out: int
    taps: int
    # The length of a typical input. It only decides the size of the blocks.
    length: int


def conv(build: Builder, data: Rows, layer: Layer, dilation: int, front: int, fill: float) -> Rows:
    """A Conv that keeps the length, with `front` steps of `fill` before the signal and the rest after it."""
    steps = cheapest_block(layer.taps, data.channels, layer.channels_out, layer.length)
    matrices, layout = transform(layer.taps, steps), blocked(build, data.layout.timeline, steps, dilation)
    first_step = build.op("Gather", build.reshape(layout.times, steps, -1), build.integers(0))
    blocks = _blocks(build, with_spare_row(build, data, fill), first_step, matrices, dilation, front)
    kernels = build.op("Einsum", build.constant(matrices.kernel, np.float32), layer.weight, equation="pk,oik->pio")
    products = build.op("MatMul", build.reshape(blocks, len(matrices.kernel), -1, data.channels), kernels)
    return Rows(_combined(build, products, matrices, layer, layout.timeline), layout, layer.channels_out)


def conv_transpose(build: Builder, data: Rows, layer: Layer, stride: int, front: int, extra: int) -> Rows:
    """A ConvTranspose that drops `front` steps, and gives `stride` times the length plus `extra`.

    Every stride-th output is an ordinary convolution with every stride-th tap, backwards.
    """
    taps, before = math.ceil(layer.taps / stride), data.layout.timeline
    steps = cheapest_block(taps, data.channels, stride * layer.channels_out, layer.length)
    matrices = transform(taps, steps)
    length = build.op("Add", build.op("Mul", before.length, build.integers(stride)), build.integers(extra))
    layout = blocked(build, Timeline(before.batch, length), steps, stride, front, phases=True)
    count = build.op("Div", build.op("Shape", layout.times), build.integers(steps * stride))
    first_step = build.op("Mul", count_to(build, count), build.integers(steps))
    beyond = max(0, math.ceil((front + extra) / stride))
    blocks = _blocks(build, with_spare_row(build, data, 0), first_step, matrices, 1, taps - 1, beyond)
    padded = build.op("Pad", layer.weight, build.integers(0, 0, 0, 0, 0, taps * stride - layer.taps))
    by_phase = build.reshape(padded, data.channels, layer.channels_out, taps, stride)
    backwards = build.constant(matrices.kernel[:, ::-1], np.float32)
    kernels = build.op("Einsum", backwards, by_phase, equation="pk,ioks->psio")
    products = build.op("MatMul", build.reshape(blocks, len(matrices.kernel), 1, -1, data.channels), kernels)
    return Rows(_combined(build, products, matrices, layer, layout.timeline), layout, layer.channels_out)


def _blocks(
    build: Builder, data: Rows, first_step: ir.Value, matrices: Transform, dilation: int, front: int, beyond: int = 0
) -> ir.Value:
    size = matrices.spread.shape[1]
    times = build.op("Add", build.constant(np.arange(size)[:, None] * dilation, np.int64), first_step)
    indices = rows_at(build, data.layout, build.reshape(times, -1), front, (size + 1) * dilation + beyond)
    gathered = build.reshape(build.op("Gather", data.value, indices), size, -1)
    return build.op("MatMul", build.constant(matrices.spread, np.float32), gathered)


def _combined(build: Builder, products: ir.Value, matrices: Transform, layer: Layer, timeline: Timeline) -> ir.Value:
    count = len(matrices.kernel)
    operands = [build.constant(matrices.combine, np.float32), build.reshape(products, count, -1)]
    if layer.bias is not None:
        # As Gemm's third operand, the bias costs no pass of its own over the signal.
        repeats = build.op("Div", build.op("Size", products), build.integers(count * layer.channels_out))
        operands.append(build.op("Tile", layer.bias, repeats))
    return build.reshape(build.op("Gemm", *operands), -1, timeline.batch, layer.channels_out)
