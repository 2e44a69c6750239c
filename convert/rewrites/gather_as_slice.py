"""Gather with a scalar index as a Slice, for compilers whose Gather takes only a list of indices."""

import onnx_ir as ir

from voxkiln.convert.graphs import attribute, constant
from voxkiln.convert.rewrite import CannotRewrite, NodeRewrite
from voxkiln.convert.rewrites.edge_pad import END
from voxkiln.convert.writers import Builder


class GatherAsSlice(NodeRewrite):
    """`x[:, 0]` becomes a Slice of length 1 and a Squeeze."""

    name = "gather_as_slice"
    op_type = "Gather"

    def wants(self, node: ir.Node) -> bool:
        return (index := constant(node.inputs[1])) is not None and index.ndim == 0

    def rewrite(self, node: ir.Node, build: Builder) -> None:
        data, index, axis = node.inputs[0], constant(node.inputs[1]), attribute(node, "axis", 0)
        assert data is not None and index is not None
        if build.opset < 13:
            raise CannotRewrite(f"opset {build.opset} is older than 13")
        one = build.slice(data, axis, int(index), int(index) + 1 or END)
        build.replace(node.outputs[0], build.op("Squeeze", one, build.integers(axis)))
