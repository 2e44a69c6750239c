"""The Snake activation between an instance norm and a convolution, in two passes over the signal instead of five."""

import numpy as np
import onnx_ir as ir

from voxkiln.convert.graphs import attribute, constant, operand, sources
from voxkiln.convert.rewrite import CannotRewrite, ShapedRewrite
from voxkiln.convert.writers import Builder


class CosineSnake(ShapedRewrite):
    """x + sin²(αx) / α is (v - cos v + 1) / 2α, where v = 2αx.

    The factor 2α folds into the norm, the division into the kernel, and the 1 into the bias. Zero padding becomes -1.
    """

    name = "cosine_snake"
    op_type = "Conv"

    def wants(self, node: ir.Node) -> bool:
        return _match(node.inputs[0]) is not None

    def rewrite(self, node: ir.Node, build: Builder) -> None:
        found, weight = _match(node.inputs[0]), node.inputs[1]
        assert found is not None and weight is not None
        norm, alpha = found
        if attribute(node, "group", 1) != 1 or attribute(node, "auto_pad", "NOTSET") != "NOTSET":
            raise CannotRewrite("it is grouped, or its padding is not explicit")
        if len(shape := self.shape(weight)) != 3 or self.shape(alpha) != (1, shape[1], 1):
            raise CannotRewrite("it does not have one α for each channel of a 1-D signal")
        doubled = build.op("Add", alpha, alpha)
        affine = (build.op("Mul", value, build.reshape(doubled, -1)) for value in norm.inputs[1:])
        angle = build.op("InstanceNormalization", norm.inputs[0], *affine, epsilon=attribute(norm, "epsilon", 1e-5))
        front, back = attribute(node, "pads", [0, 0])
        wave = build.op("Sub", angle, build.op("Cos", angle))
        padded = build.op("Pad", wave, build.integers(0, 0, front, 0, 0, back), build.constant(-1, np.float32))
        kernel = build.op("Div", weight, doubled)
        bias = build.op("ReduceSum", kernel, build.integers(1, 2), keepdims=0)
        if operand(node, 2) is not None:
            bias = build.op("Add", bias, node.inputs[2])
        attributes = {name: item.value for name, item in node.attributes.items() if name != "pads"}
        build.replace(node.outputs[0], build.op("Conv", padded, kernel, bias, **attributes))


def _match(value: ir.Value | None) -> tuple[ir.Node, ir.Value] | None:
    """The instance norm and α, if `value` is a Snake activation of that norm's output."""
    try:
        signal, ripple = sources(value, "Add")
        sources(signal, "InstanceNormalization")
        square, inverse = sorted(sources(ripple, "Mul"), key=lambda factor: constant(factor) is not None)
        sine = _squared(square)
        factors = sources(sources(sine, "Sin")[0], "Mul")
        alpha = factors[1 - factors.index(signal)]
    except (LookupError, ValueError):
        return None
    norm, frequencies, heights = signal.producer(), constant(alpha), constant(inverse)
    if norm is None or frequencies is None or heights is None or frequencies.shape != heights.shape:
        return None
    return (norm, alpha) if np.allclose(frequencies * heights, 1, rtol=1e-6) else None


def _squared(value: ir.Value) -> ir.Value:
    kind = node.op_type if (node := value.producer()) else ""
    base, other = sources(value, "Pow" if kind == "Pow" else "Mul")
    if not (np.array_equal(np.ravel(constant(other)), [2]) if kind == "Pow" else other is base):  # type: ignore[arg-type]
        raise LookupError
    return base
