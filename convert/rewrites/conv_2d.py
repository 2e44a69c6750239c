"""1-D convolutions as 2-D ones of height 1, for compilers that only tile images."""

import onnx_ir as ir

from voxkiln.convert.graphs import attribute, constant
from voxkiln.convert.rewrite import CannotRewrite, NodeRewrite
from voxkiln.convert.writers import Builder

HEIGHT = 2


class Conv1dAs2d(NodeRewrite):
    """Replaces each 1-D Conv with an Unsqueeze, a 1×K Conv and a Squeeze."""

    name = "conv_1d_as_2d"
    op_type = "Conv"

    def wants(self, node: ir.Node) -> bool:
        return _spatial_axes(node) in (1, None)

    def rewrite(self, node: ir.Node, build: Builder) -> None:
        if _spatial_axes(node) is None:
            raise CannotRewrite("the rank of its weight is unknown")
        stored = constant(node.inputs[1])
        kernel = None if stored is None else build.constant(stored[:, :, None])
        height = build.integers(HEIGHT)
        image = as_image_conv(node, build, build.op("Unsqueeze", node.inputs[0], height), kernel)
        build.replace(node.outputs[0], build.op("Squeeze", image, height))


def as_image_conv(node: ir.Node, build: Builder, image: ir.Value, kernel: ir.Value | None = None) -> ir.Value:
    """The same convolution over `image`. Without a `kernel`, the node's own weight is reshaped in the graph."""
    if build.opset < 13:
        raise CannotRewrite(f"opset {build.opset} is older than 13")
    attributes = {name: item.value for name, item in node.attributes.items()}
    for name in attributes.keys() & {"kernel_shape", "strides", "dilations"}:
        attributes[name] = [1, *attributes[name]]
    if "pads" in attributes:
        before, after = attributes["pads"]
        attributes["pads"] = [0, before, 0, after]
    kernel = kernel or build.op("Unsqueeze", node.inputs[1], build.integers(HEIGHT))
    return build.op("Conv", image, kernel, *node.inputs[2:], **attributes)


def _spatial_axes(node: ir.Node) -> int | None:
    if (kernel := attribute(node, "kernel_shape")) is not None:
        return len(kernel)
    shapes = (value.shape for value in node.inputs[:2] if value is not None and value.shape is not None)
    return next((len(shape) - 2 for shape in shapes), None)
