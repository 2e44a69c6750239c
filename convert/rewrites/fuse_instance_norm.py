"""Fuse the nine operators that tracing writes for an adaptive instance norm into one InstanceNormalization."""

import onnx_ir as ir

from voxkiln.convert.graphs import attribute, constant, operand, sources
from voxkiln.convert.rewrite import CannotRewrite, ShapedRewrite
from voxkiln.convert.writers import Builder


class FuseInstanceNorm(ShapedRewrite):
    """`scale * (x - mean) / sqrt(variance + epsilon) + shift` over time, for one scale and shift per channel."""

    name = "fuse_instance_norm"
    op_type = "Add"

    def wants(self, node: ir.Node) -> bool:
        # A fragile node may share the mean, and fusing would change the order in which the runtime sums that mean.
        return (found := _match(node)) is not None and found[0].producer() not in self.fragile

    def rewrite(self, node: ir.Node, build: Builder) -> None:
        found = _match(node)
        assert found is not None
        signal, scale, shift, epsilon = found
        shape = self.shape(signal)
        if len(shape) != 3 or {self.shape(scale), self.shape(shift)} != {(1, shape[1], 1)}:
            raise CannotRewrite("its scale and shift are not one value for each channel")
        operands = (build.reshape(value, shape[1]) for value in (scale, shift))
        build.replace(node.outputs[0], build.op("InstanceNormalization", signal, *operands, epsilon=epsilon))


def _match(node: ir.Node) -> tuple[ir.Value, ir.Value, ir.Value, float] | None:
    try:
        product, shift = sources(node.outputs[0], "Add")
        scale, normalised = sources(product, "Mul")
        centred, deviation = sources(normalised, "Div")
        signal, mean = sources(centred, "Sub")
        variance, epsilon = sources(sources(deviation, "Sqrt")[0], "Add")
        left, right = sources(_averaged(variance), "Mul")
        same = _averaged(mean) is signal and left is right and sources(left, "Sub") == [signal, mean]
    except LookupError:
        return None
    small = constant(epsilon)
    return (signal, scale, shift, small.item()) if same and small is not None and small.size == 1 else None


def _averaged(value: ir.Value) -> ir.Value:
    """The signal of which `value` is the mean over time. Raises LookupError if it is no such mean."""
    signal, node = sources(value, "ReduceMean")[0], value.producer()
    assert node is not None
    axes = attribute(node, "axes") if operand(node, 1) is None else constant(node.inputs[1])
    if axes is None or list(axes) not in ([2], [-1]) or not attribute(node, "keepdims", 1):
        raise LookupError
    return signal
