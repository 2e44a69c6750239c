"""Write a float graph node by node. Weights are read from the checkpoint only when the graph is saved."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx_ir as ir
from numpy.typing import ArrayLike, DTypeLike, NDArray

from voxkiln.export.omnivoice.checkpoint import Weights

FLOAT, INT32, INT64, BOOL = ir.DataType.FLOAT, ir.DataType.INT32, ir.DataType.INT64, ir.DataType.BOOL
# What every release of onnxruntime-web with WebGPU loads.
OPSET, IR_VERSION = 17, 9
TO_THE_END = np.iinfo(np.int64).max
Dims = Sequence[int | str]


class GraphWriter:
    def __init__(self, name: str, weights: Weights) -> None:
        self.weights = weights
        # Nodes are named after this, so that a viewer or an error shows which layer they belong to.
        self.scope = name
        self._graph = ir.Graph([], [], nodes=[], opset_imports={"": OPSET}, name=name)
        self._counts: Counter[str] = Counter()

    def model(self) -> ir.Model:
        return ir.Model(self._graph, ir_version=IR_VERSION, producer_name="voxkiln")

    def input(self, name: str, dtype: ir.DataType, dims: Dims) -> ir.Value:
        self._graph.inputs.append(value := ir.val(name, dtype, dims))
        return value

    def output(self, name: str, value: ir.Value, dims: Dims) -> None:
        value.name, value.shape = name, ir.Shape(dims)
        self._graph.outputs.append(value)

    def op(
        self, op_type: str, *inputs: ir.Value, dtype: ir.DataType | None = None, domain: str = "", **attributes: Any
    ) -> ir.Value:
        """The result has the type of the first input, unless `dtype` says otherwise."""
        if domain:
            self._graph.opset_imports[domain] = 1
        name = self._name(op_type)
        result = ir.val(f"{name}_output", dtype or inputs[0].dtype)
        self._graph.append(ir.node(op_type, inputs, attributes, domain=domain, name=name, outputs=[result]))
        return result

    def constant(self, content: ArrayLike, dtype: DTypeLike = np.float32) -> ir.Value:
        return self._initializer(ir.tensor(np.asarray(content, dtype, order="C"), name=self._name("constant")))

    def integers(self, *content: int) -> ir.Value:
        return self.constant(content, np.int64)

    def weight(self, name: str) -> ir.Value:
        return self._lazy(name, self.weights.shapes[name], lambda: self.weights[name])

    def linear(self, name: str, value: ir.Value) -> ir.Value:
        key = f"{name}.weight"
        value = self.op("MatMul", value, self._lazy(key, self.weights.shapes[key][::-1], lambda: self.weights[key].T))
        return self.op("Add", value, self.weight(f"{name}.bias")) if f"{name}.bias" in self.weights.shapes else value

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

    def reshape(self, value: ir.Value, *dims: int) -> ir.Value:
        return self.op("Reshape", value, self.integers(*dims))

    def transpose(self, value: ir.Value, *order: int) -> ir.Value:
        return self.op("Transpose", value, perm=list(order))

    def slice(self, value: ir.Value, axis: int, start: ir.Value | int, end: ir.Value | int = TO_THE_END) -> ir.Value:
        bounds = (self.integers(bound) if isinstance(bound, int) else bound for bound in (start, end, axis))
        return self.op("Slice", value, *bounds)

    def _lazy(self, name: str, shape: tuple[int, ...], read: Callable[[], NDArray[np.float32]]) -> ir.Value:
        def tensor() -> ir.TensorProtocol:
            return ir.tensor(np.ascontiguousarray(read()), name=name)

        known = self._graph.initializers.get(name)
        return known or self._initializer(ir.LazyTensor(tensor, FLOAT, ir.Shape(shape), name=name))

    def _initializer(self, tensor: ir.TensorProtocol) -> ir.Value:
        value = ir.val(tensor.name, tensor.dtype, ir.Shape(tensor.shape.numpy()), const_value=tensor)
        self._graph.register_initializer(value)
        return value

    def _name(self, kind: str) -> str:
        name = f"{self.scope}/{kind}"
        self._counts[name] += 1
        return f"{name}_{self._counts[name]}"
