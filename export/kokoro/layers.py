"""Kokoro's layers as ONNX nodes. Weights are named and shaped as in the checkpoint."""

from collections.abc import Sequence
from typing import Any

from onnx_ir import DataType, Value, val

from voxkiln.convert.writers import NewGraph

OPSET = 20
# PyTorch stacks an LSTM's gates as input, forget, cell, output; ONNX as input, output, forget, cell.
ONNX_GATE_ORDER = (0, 3, 1, 2)


class Layers(NewGraph):
    """Sequences are [time, features], and signals [1, channels, time]."""

    def __init__(self) -> None:
        super().__init__("kokoro", OPSET)
        self.shapes: dict[str, tuple[int, ...]] = {}
        # The weights are in no graph yet. They later become the graph's inputs or its initialisers.
        self.weights: dict[str, Value] = {}

    def weight(self, name: str, *shape: int) -> Value:
        self.shapes[name] = shape
        return self.weights.setdefault(name, val(name, DataType.FLOAT, shape))

    def scale(self, x: Value, factor: float) -> Value:
        return self.op("Mul", x, self.constant(factor))

    def as_signal(self, sequence: Value) -> Value:
        return self.op("Unsqueeze", self.op("Transpose", sequence), self.integers(0))

    def as_sequence(self, signal: Value) -> Value:
        return self.op("Transpose", self.op("Squeeze", signal, self.integers(0)))

    def stretch(self, signal: Value, factor: int) -> Value:
        """Repeat each time step `factor` times."""
        scales = self.constant([1, 1, factor])
        return self.op(
            "Resize", signal, None, scales, coordinate_transformation_mode="asymmetric", nearest_mode="floor"
        )

    def linear(self, name: str, x: Value, inputs: int, outputs: int) -> Value:
        weight, bias = self.weight(f"{name}.weight", outputs, inputs), self.weight(f"{name}.bias", outputs)
        return self.op("Gemm", x, weight, bias, transB=1)

    def layer_norm(self, x: Value, scale: Value, shift: Value, epsilon: float = 1e-5) -> Value:
        return self.op("LayerNormalization", x, scale, shift, epsilon=epsilon)

    def conv(
        self,
        name: str,
        x: Value,
        shape: Sequence[int],
        *,
        stride: int = 1,
        dilation: int = 1,
        pad: int | None = None,
        bias: bool = True,
    ) -> Value:
        """`shape` is outputs, inputs, kernel. The default padding keeps the length."""
        pad = dilation * (shape[2] - 1) // 2 if pad is None else pad
        operands = [self.weight(f"{name}.weight", *shape), *([self.weight(f"{name}.bias", shape[0])] if bias else [])]
        return self.op("Conv", x, *operands, strides=[stride], dilations=[dilation], pads=[pad, pad])

    def conv_transpose(self, name: str, x: Value, shape: Sequence[int], group: int = 1, **attributes: Any) -> Value:
        """`shape` is inputs, outputs per group, kernel."""
        weight, bias = self.weight(f"{name}.weight", *shape), self.weight(f"{name}.bias", shape[1] * group)
        return self.op("ConvTranspose", x, weight, bias, group=group, **attributes)

    def lstm(self, name: str, x: Value, inputs: int, outputs: int) -> Value:
        """One bidirectional layer, with `outputs` shared between the two directions."""
        hidden = outputs // 2

        def packed(kinds: Sequence[str], *columns: int) -> Value:
            parts = [
                self.weight(f"{name}.{kind}_l0{direction}", 4 * hidden, *columns)
                for direction in ("", "_reverse")
                for kind in kinds
            ]
            gates = self.reshape(self.op("Concat", *parts, axis=0), len(parts), 4, -1)
            return self.reshape(self.op("Gather", gates, self.integers(*ONNX_GATE_ORDER), axis=1), 2, -1, *columns)

        operands = packed(["weight_ih"], inputs), packed(["weight_hh"], hidden), packed(["bias_ih", "bias_hh"])
        states = self.op(
            "LSTM", self.reshape(x, -1, 1, inputs), *operands, direction="bidirectional", hidden_size=hidden
        )
        return self.reshape(states, -1, outputs)
