"""What the WebGPU targets need to know about a model file, read without its external weights."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import onnx
from onnx import TensorProto

from voxkiln.runtime.bundle.onnx_file import external_files, read_onnx
from voxkiln.runtime.errors import CheckFailed, damaged

_WHOLE_NUMBERS = frozenset({TensorProto.BOOL, TensorProto.INT32, TensorProto.INT64})
# Shape inference needs the content of shapes and axes only.
_LARGEST_SHAPE_BYTES = 1024


@dataclass(frozen=True)
class GraphFacts:
    label: str
    # Whether the graph computes in fp16. A weight that is only stored in fp16 is cast to fp32 as the graph loads.
    uses_fp16: bool
    external_files: tuple[str, ...]
    # Nodes that touch only shapes and indices. WebGPU has no 64-bit integers, so the CPU may run these.
    bookkeeping: frozenset[str]
    nodes: frozenset[str]

    @classmethod
    def read(cls, model: Path | bytes) -> "GraphFacts":
        proto = read_onnx(model)
        files = external_files(proto)
        for weight in proto.graph.initializer:
            if weight.ByteSize() > _LARGEST_SHAPE_BYTES:
                weight.ClearField("raw_data")
        label = model.name if isinstance(model, Path) else "the graph"
        try:
            graph = onnx.shape_inference.infer_shapes(proto).graph
        except onnx.shape_inference.InferenceError as error:
            raise damaged(label, error) from None
        types = {
            info.name: info.type.tensor_type.elem_type for info in (*graph.input, *graph.value_info, *graph.output)
        }
        stored = {weight.name for weight in graph.initializer}
        uses_fp16 = any(kind == TensorProto.FLOAT16 for name, kind in types.items() if name not in stored)
        types |= {weight.name: weight.data_type for weight in graph.initializer}
        bookkeeping = frozenset(
            node.name
            for node in graph.node
            if node.op_type == "Shape"
            or (node.op_type == "Cast" and types.get(node.input[0]) == TensorProto.INT64)
            or all(types.get(name) in _WHOLE_NUMBERS for name in (*node.input, *node.output) if name)
        )
        return cls(label, uses_fp16, files, bookkeeping - {""}, frozenset(node.name for node in graph.node))

    def require_on_device(self, on_cpu: Iterable[tuple[str, str]]) -> None:
        """Given the operator and name of each node that went to the CPU, fail if any of them computes."""
        # Where the runtime changes a tensor's layout, it adds a Gather that reorders its shape.
        own = ((op, name) for op, name in on_cpu if op != "Gather" or name in self.nodes)
        fallen = [(op, name) for op, name in own if name not in self.bookkeeping and not op.startswith("Memcpy")]
        if fallen:
            op, name = fallen[0]
            raise CheckFailed(
                f"{len(fallen)} node(s) of {self.label} fell back from WebGPU to the CPU, first {op} {name}. "
                "This runtime lacks that operator: upgrade it, or use target cpu."
            )
