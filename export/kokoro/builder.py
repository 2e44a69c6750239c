"""Write ONNX nodes for PyTorch's layers. Weights are graph inputs, named and shaped as in the checkpoint."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from onnx import NodeProto, TensorProto, helper, numpy_helper

# PyTorch stacks an LSTM's gates as input, forget, cell, output; ONNX as input, output, forget, cell.
ONNX_GATE_ORDER = (0, 3, 1, 2)


class Builder:
    """Values are referred to by name. Sequences are [time, features], and signals [1, channels, time]."""

    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: dict[tuple[object, ...], TensorProto] = {}
        self.shapes: dict[str, tuple[int, ...]] = {}

    def op(self, kind: str, *inputs: str, output: str | None = None, **attributes: Any) -> str:
        name = f"{kind}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [output or name], name, **attributes))
        return output or name

    def weight(self, name: str, *shape: int) -> str:
        self.shapes[name] = shape
        return name

    def constant(self, value: ArrayLike, dtype: DTypeLike = np.float32) -> str:
        array = np.asarray(value, dtype)
        key = (array.dtype, array.shape, array.tobytes())
        if key not in self.constants:
            self.constants[key] = numpy_helper.from_array(array, f"constant_{len(self.constants)}")
        return self.constants[key].name

    def ints(self, *values: int) -> str:
        return self.constant(values, np.int64)

    def scale(self, x: str, factor: float) -> str:
        return self.op("Mul", x, self.constant(factor))

    def reshape(self, x: str, *shape: int) -> str:
        return self.op("Reshape", x, self.ints(*shape))

    def slice(self, x: str, start: int, end: int, axis: int) -> str:
        return self.op("Slice", x, self.ints(start), self.ints(end), self.ints(axis))

    def as_signal(self, sequence: str) -> str:
        return self.op("Unsqueeze", self.op("Transpose", sequence), self.ints(0))

    def as_sequence(self, signal: str) -> str:
        return self.op("Transpose", self.op("Squeeze", signal, self.ints(0)))

    def stretch(self, signal: str, factor: int) -> str:
        """Repeat each step."""
        scales = self.constant([1, 1, factor])
        return self.op("Resize", signal, "", scales, coordinate_transformation_mode="asymmetric", nearest_mode="floor")

    def linear(self, name: str, x: str, inputs: int, outputs: int) -> str:
        weight, bias = self.weight(f"{name}.weight", outputs, inputs), self.weight(f"{name}.bias", outputs)
        return self.op("Gemm", x, weight, bias, transB=1)

    def layer_norm(self, x: str, scale: str, shift: str, epsilon: float = 1e-5) -> str:
        return self.op("LayerNormalization", x, scale, shift, epsilon=epsilon)

    def conv(
        self,
        name: str,
        x: str,
        shape: Sequence[int],
        *,
        stride: int = 1,
        dilation: int = 1,
        pad: int | None = None,
        bias: bool = True,
    ) -> str:
        """`shape` is outputs, inputs, kernel. The default padding keeps the length."""
        pad = dilation * (shape[2] - 1) // 2 if pad is None else pad
        operands = [self.weight(f"{name}.weight", *shape), *([self.weight(f"{name}.bias", shape[0])] if bias else [])]
        return self.op("Conv", x, *operands, strides=[stride], dilations=[dilation], pads=[pad, pad])

    def conv_transpose(self, name: str, x: str, shape: Sequence[int], group: int = 1, **attributes: Any) -> str:
        """`shape` is inputs, outputs per group, kernel."""
        weight, bias = self.weight(f"{name}.weight", *shape), self.weight(f"{name}.bias", shape[1] * group)
        return self.op("ConvTranspose", x, weight, bias, group=group, **attributes)

    def lstm(self, name: str, x: str, inputs: int, outputs: int) -> str:
        """One bidirectional layer, with `outputs` shared between the two directions."""
        hidden = outputs // 2

        def packed(kinds: Sequence[str], *columns: int) -> str:
            parts = [
                self.weight(f"{name}.{kind}_l0{direction}", 4 * hidden, *columns)
                for direction in ("", "_reverse")
                for kind in kinds
            ]
            gates = self.reshape(self.op("Concat", *parts, axis=0), len(parts), 4, -1)
            return self.reshape(self.op("Gather", gates, self.ints(*ONNX_GATE_ORDER), axis=1), 2, -1, *columns)

        operands = packed(["weight_ih"], inputs), packed(["weight_hh"], hidden), packed(["bias_ih", "bias_hh"])
        states = self.op(
            "LSTM", self.reshape(x, -1, 1, inputs), *operands, direction="bidirectional", hidden_size=hidden
        )
        return self.reshape(states, -1, outputs)
