"""Erf as a Tanh of a cubic, for compilers whose Erf is missing or wrong."""

import numpy as np
import onnx_ir as ir

from voxkiln.convert.rewrite import CannotRewrite, NodeRewrite
from voxkiln.convert.writers import Builder

# The constants of the usual tanh GELU. The largest error is 3.6e-4, at 1.83.
SLOPE, CUBIC = 1.1283792, 0.08943
# Erf is 1 in float32 from here on, and clipping keeps the cube within a quantiser's range.
LIMIT = 4.0


class TanhErf(NodeRewrite):
    """erf(u) ≈ tanh(1.1283792·u·(1 + 0.08943·u²)), with u clipped to ±4."""

    name = "tanh_erf"
    op_type = "Erf"
    smallest_snr_db = 60.0

    def rewrite(self, node: ir.Node, build: Builder) -> None:
        if build.opset < 11:
            raise CannotRewrite(f"opset {build.opset} is older than 11")
        dtype = node.outputs[0].dtype or ir.DataType.FLOAT
        if not dtype.is_floating_point():
            raise CannotRewrite(f"it works on {dtype.name}")
        low, high, slope, cubic = (
            build.constant(np.array(number, dtype.numpy())) for number in (-LIMIT, LIMIT, SLOPE, SLOPE * CUBIC)
        )
        clipped = build.op("Clip", node.inputs[0], low, high)
        factor = build.op("Add", build.op("Mul", build.op("Mul", clipped, clipped), cubic), slope)
        build.replace(node.outputs[0], build.op("Tanh", build.op("Mul", clipped, factor)))
