"""Softplus from Log and Exp, for runtimes that lack it, such as onnxruntime-web's JSEP."""

import numpy as np
import onnx_ir as ir

from voxkiln.convert.rewrite import NodeRewrite
from voxkiln.convert.writers import Builder


class SoftplusAsLog(NodeRewrite):
    """softplus(x) = relu(x) + log(1 + exp(-|x|)), a form in which the exponential cannot overflow."""

    name = "softplus_as_log"
    op_type = "Softplus"

    def rewrite(self, node: ir.Node, build: Builder) -> None:
        x, dtype = node.inputs[0], node.outputs[0].dtype or ir.DataType.FLOAT
        decay = build.op("Exp", build.op("Neg", build.op("Abs", x)))
        rest = build.op("Log", build.op("Add", decay, build.constant(np.ones((), dtype.numpy()))))
        build.replace(node.outputs[0], build.op("Add", build.op("Relu", x), rest))
