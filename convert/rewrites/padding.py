"""What the rewrites of edge Pad nodes share."""

import onnx_ir as ir

from voxkiln.convert.graphs import attribute, constant, operand
from voxkiln.convert.rewrite import CannotRewrite, NodeRewrite


class EdgePadRewrite(NodeRewrite):
    op_type = "Pad"

    def wants(self, node: ir.Node) -> bool:
        return bool(attribute(node, "mode") == "edge")


def pad_amounts(node: ir.Node) -> dict[int, tuple[int, int]]:
    """Frames added before and after, for each axis that gets any. Axes count from the end, so the last is -1."""
    pads = constant(operand(node, 1))
    if pads is None:
        raise CannotRewrite("its amounts are not a constant input")
    if (pads < 0).any():
        raise CannotRewrite("it also crops")
    count = len(pads) // 2
    axes = range(-count, 0) if operand(node, 3) is None else _listed_axes(node)
    amounts = zip(axes, pads[:count].tolist(), pads[count:].tolist(), strict=True)
    return {axis: (before, after) for axis, before, after in amounts if before or after}


def _listed_axes(node: ir.Node) -> list[int]:
    axes, data = constant(node.inputs[3]), node.inputs[0]
    if axes is None:
        raise CannotRewrite("its axes are not constant")
    if (axes < 0).all():
        return [int(axis) for axis in axes]
    if data is None or data.shape is None:
        raise CannotRewrite("it lists axes, and the rank of its input is unknown")
    return [int(axis) % len(data.shape) - len(data.shape) for axis in axes]
