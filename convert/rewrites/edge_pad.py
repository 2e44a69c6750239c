"""Edge padding without Pad, for compilers that only pad with a constant."""

import onnx_ir as ir

from voxkiln.convert.graphs import constant, operand
from voxkiln.convert.rewrite import CannotRewrite
from voxkiln.convert.rewrites.padding import EdgePadRewrite, pad_amounts
from voxkiln.convert.writers import Builder

# "To the end", in a number that also suits compilers with 32-bit indices.
END = 2**31 - 1


class EdgePadAsConcat(EdgePadRewrite):
    """Slice the first and last frames, Tile them, and Concat them around the input."""

    name = "edge_pad_as_concat"

    def rewrite(self, node: ir.Node, build: Builder) -> None:
        amounts, rank = pad_amounts(node), _rank(node)
        padded = node.inputs[0]
        for from_end, (before, after) in amounts.items():
            axis = rank + from_end
            parts = [padded]
            if before:
                parts.insert(0, _repeated(build, padded, rank, axis, (0, 1), before))
            if after:
                parts.append(_repeated(build, padded, rank, axis, (-1, END), after))
            padded = build.op("Concat", *parts, axis=axis)
        build.replace(node.outputs[0], padded if amounts and padded else build.op("Identity", padded))


def _repeated(
    build: Builder, data: ir.Value | None, rank: int, axis: int, span: tuple[int, int], times: int
) -> ir.Value:
    frame = build.op("Slice", data, build.integers(span[0]), build.integers(span[1]), build.integers(axis))
    return build.op("Tile", frame, build.integers(*(times if index == axis else 1 for index in range(rank))))


def _rank(node: ir.Node) -> int:
    data, pads = node.inputs[0], constant(node.inputs[1])
    if operand(node, 3) is None and pads is not None:
        return len(pads) // 2
    if data is None or data.shape is None:
        raise CannotRewrite("it lists axes, and the rank of its input is unknown")
    return len(data.shape)
