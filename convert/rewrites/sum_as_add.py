"""Sum as a chain of Adds, for runtimes that lack it."""

from functools import reduce

import onnx_ir as ir

from voxkiln.convert.rewrite import NodeRewrite
from voxkiln.convert.writers import Builder


class SumAsAdd(NodeRewrite):
    name = "sum_as_add"
    op_type = "Sum"

    def rewrite(self, node: ir.Node, build: Builder) -> None:
        first = build.op("Identity", node.inputs[0])
        build.replace(node.outputs[0], reduce(lambda total, term: build.op("Add", total, term), node.inputs[1:], first))
