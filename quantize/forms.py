"""Lower-precision forms of a layer, in standard operators. A runtime folds the casts of weights as it loads."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray

from voxkiln.convert.writers import Builder
from voxkiln.quantize.fp16 import LARGEST
from voxkiln.quantize.layers import Layer

Floats = NDArray[np.float32]
Storage = Literal["fp32", "fp16", "int8"]
# Without VNNI, a processor adds two products in 16 bits, and would saturate on weights above 64.
LARGEST_MULTIPLIED = 62
# Scales from calibration are powers of this, so that a last bit in the activations rarely reaches the file.
STEP = 2**0.25


def as_int8(values: Floats) -> tuple[NDArray[np.int8], Floats]:
    """The int8 codes and per-channel scales. The channel axis is not known, so the axis with least error is used."""
    candidates = []
    for axis in range(values.ndim):
        if values.size // values.shape[axis] >= 16:
            others = tuple(other for other in range(values.ndim) if other != axis)
            candidates.append(np.maximum(np.abs(values).max(axis=others, keepdims=True), 1e-20) / np.float32(127))
    scales = min(candidates, key=lambda steps: np.square(steps, dtype=np.float64).mean())
    return np.rint(values / scales).astype(np.int8), scales


def store(layer: Layer, storage: Storage) -> None:
    """Store the layer's weight as `storage`, under the same name. The nodes that read it get it cast to float32."""
    weight, values = layer.weight, layer.values
    if storage == "fp32":
        return
    assert weight.graph is not None
    readers = list(weight.uses())
    nodes = {node for node, _ in readers}
    build = Builder(next(node for node in weight.graph if node in nodes), f"{storage}/{weight.name}")
    widened = build.op("Cast", weight, to=ir.DataType.FLOAT)
    stored: NDArray[Any]
    if storage == "int8":
        stored, scales = as_int8(values)
        # DequantizeLinear would say this in one node, which ONNX Runtime repeats on every run.
        widened = build.op("Mul", widened, build.constant(scales))
    else:
        stored = values.astype(np.float16)
    widened.type, widened.shape = ir.TensorType(ir.DataType.FLOAT), weight.shape
    weight.const_value = ir.tensor(stored, name=weight.name)
    weight.type = ir.TensorType(weight.const_value.dtype)
    for node, index in readers:
        node.replace_input_with(index, widened)


def fits_fp16(layer: Layer) -> bool:
    return float(np.abs(layer.values).max()) <= LARGEST


@dataclass(frozen=True)
class Balance:
    """Powers of STEP that even out a product's operands before they are rounded (Xiao et al., SmoothQuant, 2023)."""

    # [..., inner, 1]. The left operand is divided by it, and the right one multiplied.
    inner: NDArray[np.int8]
    # [..., 1, columns]. One unit of the right operand's codes.
    columns: NDArray[np.int8]

    @classmethod
    def of(cls, largest_left: Floats, right: Floats) -> "Balance":
        """`largest_left` is [..., 1, inner]. The matrices of a stack share one scale, so all get the same peak."""
        left, weights = np.maximum(largest_left.swapaxes(-1, -2), 1e-9), np.abs(right)
        loudest = weights.max(axis=-1, keepdims=True)
        loudest = loudest.max(axis=tuple(axis for axis, size in enumerate(left.shape) if size == 1), keepdims=True)
        # A channel that was nearly silent in calibration still needs headroom.
        left = np.maximum(left, left.max(axis=-2, keepdims=True) / 32)
        inner = np.sqrt(left / np.maximum(loudest, loudest.max() * 1e-6 + 1e-20))
        powers = _powers(inner * (left / inner).max(axis=-2, keepdims=True))
        columns = (weights * STEP ** powers.astype(np.float32)).max(axis=-2, keepdims=True)
        return cls(powers, _powers(columns / LARGEST_MULTIPLIED))


def multiply_in_int8(node: ir.Node, balance: Balance, build: Builder, made: dict[ir.Value | None, Any]) -> None:
    """The left operand is quantised on each run, so it cannot clip. `made` caches each right operand's codes."""

    def power(exponents: NDArray[np.int8], base: float) -> ir.Value:
        return build.op("Pow", build.constant(base, "f4"), build.op("Cast", build.constant(exponents), to=1))

    left, right, *bias = node.inputs
    if right not in made:
        matrix = build.op("Transpose", right) if node.attributes.get_int("transB", 0) else right
        matrix = build.op("Mul", build.op("Mul", matrix, power(balance.inner, STEP)), power(balance.columns, 1 / STEP))
        codes = build.op("QuantizeLinear", matrix, build.constant(1, "f4"), build.constant(0, "i1"))
        units = balance.columns[0] if balance.columns.ndim == 2 else balance.columns
        made[right] = codes, power(units, STEP), power(balance.inner.swapaxes(-1, -2), 1 / STEP)
    codes, unit, evening = made[right]
    rounded, scale, zero = build.ops("DynamicQuantizeLinear", 3, build.op("Mul", left, evening))
    sums = build.op("Cast", build.op("MatMulInteger", rounded, codes, zero), to=ir.DataType.FLOAT)
    result = build.op("Mul", sums, build.op("Mul", scale, unit))
    build.replace(node.outputs[0], build.op("Add", result, *bias) if any(bias) else result)


def _powers(values: Floats) -> NDArray[np.int8]:
    return np.ceil(np.log(np.maximum(values, 1e-30)) / math.log(STEP)).clip(-127, 127).astype(np.int8)
