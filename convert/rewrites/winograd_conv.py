"""1-D convolutions with two to five times fewer multiplications, in standard operators."""

import math
from collections.abc import Callable

import onnx_ir as ir

from voxkiln.convert.graphs import attribute, constant, fragile_nodes, is_constant, operand
from voxkiln.convert.rewrite import CannotRewrite, Matches, ShapedRewrite
from voxkiln.convert.rewrites import block_conv
from voxkiln.convert.rewrites.rows import Layout, Rows, averages, from_signal, reordered, to_signal
from voxkiln.convert.writers import Builder

STEPWISE = frozenset({"Add", "Sub", "Mul", "Div", "Sum", "LeakyRelu", "Relu", "Tanh", "Sigmoid", "Sin", "Cos"})
# With fewer channels, gathering a row costs more time than the saved multiplications gain.
FEWEST_CHANNELS = 64


class WinogradConv(ShapedRewrite):
    """Each Conv and ConvTranspose becomes a `block_conv`, and the operators between them work on `Rows` too."""

    name = "winograd_conv"

    def edit(self, model: ir.Model) -> Matches:
        if model.graph.opset_imports[""] < 13:
            return Matches(0, ["the graph: its opset is older than 13"])
        # Values that were computed as rows, and every copy of a value in another layout.
        self._native: dict[ir.Value | None, Rows] = {}
        self._copies: dict[tuple[ir.Value, Layout | None], Rows] = {}
        self._moments: dict[Rows, tuple[ir.Value, ir.Value]] = {}
        # Every node is visited, but only the convolutions count as matches.
        self._convolutions = 0
        refusals = super().edit(model).refusals
        return Matches(self._convolutions, refusals)

    def _candidates(self, model: ir.Model) -> list[ir.Node]:
        fragile = fragile_nodes(model)
        return [node for node in model.graph if not node.domain and node not in fragile]

    def rewrite(self, node: ir.Node, build: Builder) -> None:
        follows = any(value in self._native for value in node.inputs)
        if node.op_type in ("Conv", "ConvTranspose") and len(shape := self.shape(node.inputs[1])) == 3:
            narrow = shape[0 if node.op_type == "ConvTranspose" else 1] < FEWEST_CHANNELS
            plain = attribute(node, "group", 1) == 1 and attribute(node, "auto_pad", "NOTSET") == "NOTSET"
            strided = node.op_type == "Conv" and attribute(node, "strides", [1])[0] != 1
            if narrow or strided or not plain or not is_constant(node.inputs[1]):
                return
            if shape[2] > 1:
                self._finish(node, build, [self._convolution(node, build, shape)])
                self._convolutions += 1
            elif follows and node.op_type == "Conv" and not any(attribute(node, "pads", [])):
                self._finish(node, build, [self._pointwise(node, build, shape[0])])
            return
        handlers: dict[str, Callable[[ir.Node, Builder], list[Rows]]] = dict.fromkeys(STEPWISE, self._stepwise)
        handlers |= {"InstanceNormalization": self._instance_norm, "Split": self._split}
        if follows and node.op_type in handlers and len(self.shape(node.outputs[0])) == 3:
            self._finish(node, build, handlers[node.op_type](node, build))

    def _convolution(self, node: ir.Node, build: Builder, shape: tuple[int, ...]) -> Rows:
        data, weight, bias = node.inputs[0], node.inputs[1], operand(node, 2)
        assert data is not None and weight is not None
        (front, back), dilation = attribute(node, "pads", [0, 0]), attribute(node, "dilations", [1])[0]
        if {user.op_type for user in node.outputs[0].consumers()} == {"InstanceNormalization"}:
            bias = bias if node.outputs[0].is_graph_output() else None
        # Rounded to a power of two, so that a slightly different sample gives the same graph.
        length = 2 ** round(math.log2(self.shape(data)[2]))
        if node.op_type == "ConvTranspose":
            if dilation != 1 or "output_shape" in node.attributes:
                raise CannotRewrite("it is dilated, or its padding is not explicit")
            stride = attribute(node, "strides", [1])[0]
            extra = shape[2] - stride - front - back + attribute(node, "output_padding", [0])[0]
            layer = block_conv.Layer(weight, bias, shape[1], shape[2], length)
            return block_conv.conv_transpose(build, self._rows(build, data), layer, stride, front, extra)
        fill = 0.0
        if front == back == 0 and (padding := _constant_padding(data)):
            data, front, back, fill = padding
        if front + back != dilation * (shape[2] - 1):
            raise CannotRewrite("it does not keep the length")
        layer = block_conv.Layer(weight, bias, shape[0], shape[2], length)
        return block_conv.conv(build, self._rows(build, data), layer, dilation, front, fill)

    def _pointwise(self, node: ir.Node, build: Builder, channels: int) -> Rows:
        data = self._native[node.inputs[0]]
        weight = build.op("Transpose", build.reshape(node.inputs[1], channels, -1))
        value = build.op("Gemm", build.reshape(data.value, -1, data.channels), weight, *node.inputs[2:])
        return Rows(build.reshape(value, -1, data.layout.timeline.batch, channels), data.layout, channels)

    def _stepwise(self, node: ir.Node, build: Builder) -> list[Rows]:
        # The newest layout is the likeliest to be asked for again.
        latest = max((self._native[value] for value in node.inputs if value in self._native), key=self._age)
        operands = []
        for value in filter(None, node.inputs):
            shape = (1, 1, 1, *self.shape(value))[-3:]
            if value not in self._native and math.prod(shape) == 1 and is_constant(value):
                operands.append(value)
            elif value not in self._native and shape[2] == 1:
                operands.append(build.reshape(value, 1, -1, shape[1]))
            elif len(self.shape(value)) == 3:
                operands.append(self._rows(build, value, latest.layout).value)
            else:
                return []
        result = build.op(node.op_type, *operands, **{name: item.value for name, item in node.attributes.items()})
        return [Rows(result, latest.layout, self.shape(node.outputs[0])[1])]

    def _split(self, node: ir.Node, build: Builder) -> list[Rows]:
        if attribute(node, "axis", 0) % 3 != 1:
            return []
        data, widths = self._native[node.inputs[0]], [self.shape(value)[1] for value in node.outputs]
        bounds = ((sum(widths[:index]), sum(widths[: index + 1]), 2) for index in range(len(widths)))
        parts = (build.op("Slice", data.value, *map(build.integers, bound)) for bound in bounds)
        return [Rows(part, data.layout, width) for part, width in zip(parts, widths, strict=True)]

    def _instance_norm(self, node: ir.Node, build: Builder) -> list[Rows]:
        data = self._native[node.inputs[0]]
        if data not in self._moments:
            moments = averages(build, data.layout, data.value, build.op("Mul", data.value, data.value))
            mean, power = (build.reshape(moment, 1, -1, data.channels) for moment in moments)
            self._moments[data] = mean, build.op("Relu", build.op("Sub", power, build.op("Mul", mean, mean)))
        mean, variance = self._moments[data]
        deviation = build.op("Sqrt", build.op("Add", variance, build.constant(attribute(node, "epsilon", 1e-5), "f4")))
        scale = build.op("Div", node.inputs[1], deviation)
        shift = build.op("Sub", node.inputs[2], build.op("Mul", mean, scale))
        scaled = Rows(build.op("Mul", data.value, scale), data.layout, data.channels)
        return [Rows(build.op("Add", scaled.value, shift), data.layout, data.channels)]

    def _rows(self, build: Builder, value: ir.Value, layout: Layout | None = None) -> Rows:
        if (value, None) not in self._copies:
            self._copies[value, None] = self._native.get(value) or from_signal(build, value, self.shape(value)[1])
        own = self._copies[value, None]
        if layout in (None, own.layout):
            return own
        if (value, layout) not in self._copies:
            self._copies[value, layout] = reordered(build, own, layout)
        return self._copies[value, layout]

    def _finish(self, node: ir.Node, build: Builder, results: list[Rows]) -> None:
        """Each result is also converted back to a signal. Pruning removes the conversions that nothing reads."""
        for old, rows in zip(node.outputs, results, strict=False):
            build.replace(old, signal := to_signal(build, rows))
            self._native[signal] = rows

    def _age(self, rows: Rows) -> int:
        return next(index for index, known in enumerate(self._native.values()) if known.layout is rows.layout)


def _constant_padding(value: ir.Value) -> tuple[ir.Value, int, int, float] | None:
    """If `value` is a signal padded in time with a constant: that signal, the two amounts and the constant."""
    node = value.producer()
    if node is None or node.op_type != "Pad" or attribute(node, "mode", "constant") != "constant" or operand(node, 3):
        return None
    signal, pads = node.inputs[0], constant(operand(node, 1))
    fill = constant(operand(node, 2)) if operand(node, 2) else 0.0
    if signal is None or pads is None or fill is None or pads[[0, 1, 3, 4]].any() or pads.min() < 0:
        return None
    return signal, int(pads[2]), int(pads[5]), float(fill)
