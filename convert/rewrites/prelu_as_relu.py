"""PRelu from two Relus, for runtimes that lack it, such as onnxruntime-web's JSEP."""

import onnx_ir as ir

from voxkiln.convert.rewrite import NodeRewrite
from voxkiln.convert.writers import Builder


class PReluAsRelu(NodeRewrite):
    """prelu(x) = relu(x) - slope · relu(-x)."""

    name = "prelu_as_relu"
    op_type = "PRelu"

    def rewrite(self, node: ir.Node, build: Builder) -> None:
        x, slope = node.inputs
        below = build.op("Mul", build.op("Relu", build.op("Neg", x)), slope)
        build.replace(node.outputs[0], build.op("Sub", build.op("Relu", x), below))
