"""1-D convolutions as 2-D ones of height 1, for compilers that only tile images."""

import onnx_ir as ir

from voxkiln.convert.graphs import Builder, attribute, constant
from voxkiln.convert.rewrite import NodeRewrite, Refusal

HEIGHT = 2


class Conv1dAs2d(NodeRewrite):
    """Unsqueeze, a 1×K Conv, Squeeze."""

    name = "conv_1d_as_2d"
    op_type = "Conv"

    def wants(self, node: ir.Node) -> bool:
        return _spatial_axes(node) in (1, None)

    def rewrite(self, node: ir.Node, build: Builder) -> None:
        if build.opset < 13:
            raise Refusal(f"opset {build.opset} is older than 13")
        if _spatial_axes(node) is None:
            raise Refusal("the rank of its weight is unknown")
        data, weight, *bias = node.inputs
        height = build.integers(HEIGHT)
        stored = constant(weight)
        kernel = build.op("Unsqueeze", weight, height) if stored is None else build.constant(stored[:, :, None])
        attributes = {name: item.value for name, item in node.attributes.items()}
        for name in attributes.keys() & {"kernel_shape", "strides", "dilations"}:
            attributes[name] = [1, *attributes[name]]
        if "pads" in attributes:
            before, after = attributes["pads"]
            attributes["pads"] = [0, before, 0, after]
        image = build.op("Conv", build.op("Unsqueeze", data, height), kernel, *bias, **attributes)
        build.replace(node.outputs[0], build.op("Squeeze", image, height))


def _spatial_axes(node: ir.Node) -> int | None:
    if (kernel := attribute(node, "kernel_shape")) is not None:
        return len(kernel)
    shapes = (value.shape for value in node.inputs[:2] if value is not None and value.shape is not None)
    return next((len(shape) - 2 for shape in shapes), None)
