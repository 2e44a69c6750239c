"""A graph's stored weights as float32, however `precision=` has stored them."""

from typing import TYPE_CHECKING

import numpy as np

from voxkiln.runtime.native.packing import Floats

if TYPE_CHECKING:
    import onnx


class StoredWeights:
    """A reduced weight keeps its name. The graph casts it to float32, and multiplies an int8 one by its scales."""

    def __init__(self, graph: "onnx.GraphProto") -> None:
        self._tensors = {tensor.name: tensor for tensor in graph.initializer}
        self._casts = {node.input[0]: node.output[0] for node in graph.node if node.op_type == "Cast"}
        self._factors = {node.input[0]: node.input[1] for node in graph.node if node.op_type == "Mul"}

    def __call__(self, name: str) -> Floats:
        from onnx import numpy_helper

        values = numpy_helper.to_array(self._tensors[name])
        if values.dtype == np.int8:
            return np.asarray(values * self(self._factors[self._casts[name]]))
        return values.astype(np.float32, copy=False)
