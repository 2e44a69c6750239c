"""OmniVoice's layers as ONNX nodes. Weights are read from the checkpoint only when the graph is saved."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray

from voxkiln.convert.writers import NewGraph
from voxkiln.export.omnivoice.checkpoint import Weights
from voxkiln.runtime.backends import webgpu
from voxkiln.runtime.verification.tables import COLUMNS

FLOAT, INT32, INT64, BOOL = ir.DataType.FLOAT, ir.DataType.INT32, ir.DataType.INT64, ir.DataType.BOOL
# The opset that every release of onnxruntime-web with WebGPU can load.
OPSET = 17
HEADS = "audio_heads.weight"


class GraphWriter(NewGraph):
    def __init__(self, name: str, weights: Weights) -> None:
        super().__init__(name, OPSET)
        self.weights = weights

    def op(
        self, op_type: str, *inputs: ir.Value | None, dtype: ir.DataType | None = None, **attributes: Any
    ) -> ir.Value:
        """The result has the type of the first input, unless `dtype` says otherwise. The fp16 pass needs to know."""
        result = super().op(op_type, *inputs, **attributes)
        result.type = ir.TensorType(dtype) if dtype else next(value.type for value in inputs if value is not None)
        return result

    def weight(self, name: str) -> ir.Value:
        return self._lazy(name, self.weights.shapes[name], lambda: self.weights[name])

    def embed(self, name: str, ids: ir.Value, bytes_per_value: int) -> ir.Value:
        """Rows of a table. One that is too large for a WebGPU binding is stored as several, side by side."""
        rows, width = self.weights.shapes[name]
        if rows * width * bytes_per_value <= webgpu.BINDING_BYTES:
            return self.op("Gather", self.weight(name), ids)
        # Shaders read four values at a time.
        most, found = webgpu.BINDING_BYTES // (rows * bytes_per_value) // 4 * 4, []

        def columns(start: int) -> NDArray[np.float32]:
            return self.weights[name][:, start : start + most]

        for start in range(0, width, most):
            part = self._lazy(f"{name}{COLUMNS}{start}", (rows, min(most, width - start)), partial(columns, start))
            found.append(self.op("Gather", part, ids))
        return self.op("Concat", *found, axis=2)

    def linear(self, name: str, value: ir.Value) -> ir.Value:
        key = f"{name}.weight"
        value = self.op("MatMul", value, self._lazy(key, self.weights.shapes[key][::-1], lambda: self.weights[key].T))
        return self.op("Add", value, self.weight(f"{name}.bias")) if f"{name}.bias" in self.weights.shapes else value

    def heads(self, value: ir.Value, codebooks: int) -> ir.Value:
        """The logits minus each codebook's mean. Softmax ignores the mean, and in fp16 it would cost precision."""

        def centred() -> NDArray[np.float32]:
            rows = self.weights[HEADS].reshape(codebooks, -1, width)
            return (
                np.asarray(rows - rows.mean(axis=1, keepdims=True, dtype=np.float64), np.float32).reshape(-1, width).T
            )

        count, width = self.weights.shapes[HEADS]
        return self.op("MatMul", value, self._lazy(HEADS, (width, count), centred))

    def conv(
        self, name: str, value: ir.Value, *, stride: int = 1, dilation: int = 1, pad: int | None = None
    ) -> ir.Value:
        """Padded to keep the length, unless `pad` is given."""
        kernel = self.weights.shapes[f"{name}.weight"][2]
        weights = [self.weight(key) for key in (f"{name}.weight", f"{name}.bias") if key in self.weights.shapes]
        pads = [kernel // 2 * dilation if pad is None else pad] * 2
        return self.op(
            "Conv", value, *weights, kernel_shape=[kernel], strides=[stride], dilations=[dilation], pads=pads
        )

    def cast(self, value: ir.Value, dtype: ir.DataType) -> ir.Value:
        return self.op("Cast", value, dtype=dtype, to=dtype)

    def _lazy(self, name: str, shape: tuple[int, ...], read: Callable[[], NDArray[np.float32]]) -> ir.Value:
        def tensor() -> ir.TensorProtocol:
            return ir.tensor(np.ascontiguousarray(read()), name=name)

        known = self.graph.initializers.get(name)
        return known or self.initializer(ir.LazyTensor(tensor, FLOAT, ir.Shape(shape), name=name))
