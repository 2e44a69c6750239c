"""ConvTranspose as a plain Conv, for runtimes whose ConvTranspose is missing or wrong."""

import math

import numpy as np
import onnx_ir as ir

from voxkiln.convert.graphs import attribute, constant, operand
from voxkiln.convert.rewrite import CannotRewrite, NodeRewrite
from voxkiln.convert.writers import TO_THE_END, Builder


class PolyphaseConv(NodeRewrite):
    """Every stride-th output sample is an ordinary convolution with every stride-th tap.

    One Conv computes all these phases as channels, and they are then interleaved. No zeros are
    multiplied when the stride divides the kernel, and `output_padding` keeps its true samples.
    """

    name = "polyphase_conv"
    op_type = "ConvTranspose"

    def rewrite(self, node: ir.Node, build: Builder) -> None:
        weight, bias = constant(node.inputs[1]), constant(operand(node, 2))
        if weight is None or (bias is None and operand(node, 2) is not None):
            raise CannotRewrite("its weights are not constant")
        if weight.ndim != 3:
            raise CannotRewrite("it is not one-dimensional")
        if attribute(node, "dilations", [1])[0] != 1:
            raise CannotRewrite("it is dilated")
        if attribute(node, "auto_pad", "NOTSET") != "NOTSET" or "output_shape" in node.attributes:
            raise CannotRewrite("its padding is not explicit")
        groups, kernel = attribute(node, "group", 1), weight.shape[2]
        inputs, outputs = len(weight) // groups, weight.shape[1] * groups
        stride = attribute(node, "strides", [1])[0]
        front, back = attribute(node, "pads", [0, 0])
        # How far the output reaches past the start of the last input's kernel.
        overhang = kernel + attribute(node, "output_padding", [0])[0] - back
        taps = math.ceil(max(kernel, overhang) / stride)
        padded = np.pad(weight, ((0, 0), (0, 0), (0, taps * stride - kernel)))
        # Conv correlates, so the taps run backwards.
        phases = padded.reshape(groups, inputs, -1, taps, stride)[:, :, :, ::-1].transpose(0, 2, 4, 1, 3)
        weights = [phases.reshape(outputs * stride, inputs, taps), *([] if bias is None else [bias.repeat(stride)])]
        shape = {"kernel_shape": [taps], "pads": [taps - 1, taps - 1], **({"group": groups} if groups > 1 else {})}
        value = build.op("Conv", node.inputs[0], *map(build.constant, weights), **shape)
        value = build.op("Reshape", value, build.integers(0, outputs, stride, -1))
        value = build.op("Reshape", build.op("Transpose", value, perm=[0, 1, 3, 2]), build.integers(0, outputs, -1))
        bounds = (front, overhang - taps * stride or TO_THE_END, 2)
        build.replace(node.outputs[0], build.op("Slice", value, *map(build.integers, bounds)))
