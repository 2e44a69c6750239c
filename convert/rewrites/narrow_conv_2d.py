"""Chains of narrow 1-D convolutions as images, for which ONNX Runtime has a direct kernel."""

import numpy as np
import onnx_ir as ir

from voxkiln.convert.graphs import attribute, constant, is_constant
from voxkiln.convert.rewrite import Matches, ShapedRewrite
from voxkiln.convert.rewrites.conv_2d import HEIGHT, as_image_conv
from voxkiln.convert.rewrites.winograd_conv import FEWEST_CHANNELS
from voxkiln.convert.writers import Builder

# The kernel works on channels in groups of this many.
VECTOR = 8


class NarrowConv2d(ShapedRewrite):
    """For layers too narrow for `winograd_conv`. The sums and activations between them stay images too.

    The direct kernel has its own memory layout, which only convolutions keep. So the chain's input, each LeakyRelu
    and each division get a depthwise convolution of one tap, which is cheaper than two changes of layout.
    """

    name = "narrow_conv_2d"
    op_type = "Conv"

    def wants(self, node: ir.Node) -> bool:
        shape = self.shape(node.inputs[1])
        plain = len(shape) == 3 and attribute(node, "group", 1) == 1 and is_constant(node.inputs[1])
        return plain and shape[1] < FEWEST_CHANNELS and shape[1] % VECTOR == 0 and shape[2] > 1

    def edit(self, model: ir.Model) -> Matches:
        self._images: dict[ir.Value | None, ir.Value] = {}
        return super().edit(model)

    def rewrite(self, node: ir.Node, build: Builder) -> None:
        image = as_image_conv(node, build, self._image(build, node.inputs[0]))
        build.replace(node.outputs[0], signal := build.op("Squeeze", image, build.integers(HEIGHT)))
        self._images[signal] = image

    def _image(self, build: Builder, value: ir.Value | None) -> ir.Value:
        if value not in self._images:
            self._images[value] = self._recomputed(build, value)
        return self._images[value]

    def _recomputed(self, build: Builder, value: ir.Value | None) -> ir.Value:
        node, channels = value.producer() if value else None, self.shape(value)[1]

        def copied(image: ir.Value, factor: float = 1.0) -> ir.Value:
            kernel = build.constant(np.full((channels, 1, 1, 1), factor), np.float32)
            return build.op("Conv", image, kernel, group=channels, kernel_shape=[1, 1])

        if node is not None and node not in self.fragile:
            first, last = node.inputs[0], node.inputs[-1]
            if node.op_type == "LeakyRelu":
                return build.op("LeakyRelu", copied(self._image(build, first)), alpha=attribute(node, "alpha", 0.01))
            if node.op_type == "Add" and self.shape(first) == self.shape(last):
                return build.op("Add", self._image(build, first), self._image(build, last))
            if node.op_type == "Div" and (divisor := constant(last)) is not None and divisor.size == 1:
                return copied(self._image(build, first), 1 / divisor.item())
        return copied(build.op("Unsqueeze", value, build.integers(HEIGHT)))
