"""Write ONNX nodes into an existing graph or a new graph. The same calls always give the same bytes."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx_ir as ir
from numpy.typing import ArrayLike, DTypeLike

IR_VERSION = 9
TO_THE_END = np.iinfo(np.int64).max
Dims = Sequence[int | str]


class Writer(ABC):
    graph: ir.Graph

    @property
    def opset(self) -> int:
        return self.graph.opset_imports[""]

    def op(self, op_type: str, *inputs: ir.Value | None, **attributes: Any) -> ir.Value:
        return self.ops(op_type, 1, *inputs, **attributes)[0]

    def ops(
        self, op_type: str, count: int, *inputs: ir.Value | None, domain: str = "", **attributes: Any
    ) -> list[ir.Value]:
        """A node with `count` outputs."""
        if domain:
            self.graph.opset_imports[domain] = 1
        name = self._name(op_type)
        outputs = [ir.Value(name=f"{name}_output{index or ''}") for index in range(count)]
        self._place(ir.node(op_type, inputs, attributes, domain=domain, name=name, outputs=outputs))
        return outputs

    def constant(self, content: ArrayLike, dtype: DTypeLike | None = None) -> ir.Value:
        return self.initializer(ir.tensor(np.asarray(content, dtype, order="C"), name=self._name("constant")))

    def integers(self, *content: int) -> ir.Value:
        return self.constant(content, np.int64)

    def initializer(self, tensor: ir.TensorProtocol) -> ir.Value:
        value = ir.val(tensor.name, tensor.dtype, ir.Shape(tensor.shape.numpy()), const_value=tensor)
        self.graph.register_initializer(value)
        return value

    def reshape(self, value: ir.Value | None, *dims: int | ir.Value) -> ir.Value:
        """Give a size that is known only at run time as an int64 tensor of one element."""
        if len(fixed := [size for size in dims if isinstance(size, int)]) == len(dims):
            return self.op("Reshape", value, self.integers(*fixed))
        sizes = (self.integers(size) if isinstance(size, int) else size for size in dims)
        return self.op("Reshape", value, self.op("Concat", *sizes, axis=0))

    def transpose(self, value: ir.Value, *order: int) -> ir.Value:
        return self.op("Transpose", value, perm=list(order))

    def slice(self, value: ir.Value, axis: int, start: ir.Value | int, end: ir.Value | int = TO_THE_END) -> ir.Value:
        bounds = (self.integers(bound) if isinstance(bound, int) else bound for bound in (start, end, axis))
        return self.op("Slice", value, *bounds)

    @abstractmethod
    def _name(self, kind: str) -> str: ...

    @abstractmethod
    def _place(self, node: ir.Node) -> None: ...


class Builder(Writer):
    """Adds nodes just before `anchor`, named after it so that a viewer shows where they came from."""

    def __init__(self, anchor: ir.Node, purpose: str) -> None:
        if anchor.graph is None:
            raise ValueError("the anchor is in no graph")
        self.graph = anchor.graph
        self._anchor = anchor
        self._prefix = f"{anchor.outputs[0].name}/{purpose}"
        self._count = 0

    def replace(self, old: ir.Value, new: ir.Value) -> None:
        """`new` takes over the uses and the name of `old`, which lets the numeric check pair the two."""
        name, old.name = old.name, self._name("replaced")
        new.name, new.type, new.shape = name, old.type, old.shape
        old.replace_all_uses_with(new, replace_graph_outputs=True)

    def _name(self, kind: str) -> str:
        self._count += 1
        return f"{self._prefix}/{kind}_{self._count}"

    def _place(self, node: ir.Node) -> None:
        self.graph.insert_before(self._anchor, node)


class NewGraph(Writer):
    """Builds a new float graph. A model family adds its own layers in a subclass."""

    def __init__(self, name: str, opset: int) -> None:
        self.graph = ir.Graph([], [], nodes=[], opset_imports={"": opset}, name=name)
        # Nodes are named after this, so that a viewer or an error shows which layer they belong to.
        self.scope = name
        self._counts: Counter[str] = Counter()

    def model(self) -> ir.Model:
        return ir.Model(self.graph, ir_version=IR_VERSION, producer_name="voxkiln")

    def input(self, name: str, dtype: ir.DataType, dims: Dims) -> ir.Value:
        self.graph.inputs.append(value := ir.val(name, dtype, dims))
        return value

    def output(self, name: str, value: ir.Value, dims: Dims, dtype: ir.DataType | None = None) -> None:
        value.name, value.shape = name, ir.Shape(dims)
        if dtype is not None:
            value.dtype = dtype
        self.graph.outputs.append(value)

    def constant(self, content: ArrayLike, dtype: DTypeLike | None = np.float32) -> ir.Value:
        return super().constant(content, dtype)

    def _name(self, kind: str) -> str:
        name = f"{self.scope}/{kind}"
        self._counts[name] += 1
        return f"{name}_{self._counts[name]}"

    def _place(self, node: ir.Node) -> None:
        self.graph.append(node)
