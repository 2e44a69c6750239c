"""A signal [batch, channels, time] held as rows [row, batch, channels], in whatever order the last layer left them.

Operations on single steps do not care about the order, and a convolution has to gather its blocks anyway, so nothing
is put back in order between layers. Padding rows hold arbitrary finite values, and the last row is always padding.
"""

from dataclasses import dataclass, field

import onnx_ir as ir

from voxkiln.convert.writers import Builder

SPARE_ROW = -1


@dataclass(eq=False)
class Timeline:
    """A signal's batch size and length, each as an int64 tensor of one element."""

    batch: ir.Value
    length: ir.Value
    layouts: dict[tuple[int, int], "Layout"] = field(default_factory=dict)


@dataclass(eq=False)
class Layout:
    timeline: Timeline
    # For each row, its time step plus `lead`. The rows fill whole `span`s, with at most one span of padding.
    times: ir.Value
    # For each time step, its row.
    rows: ir.Value
    lead: int
    span: int


@dataclass(eq=False)
class Rows:
    value: ir.Value
    layout: Layout
    channels: int

    def __post_init__(self) -> None:
        # With a type and a shape, ONNX Runtime can tell which buffers have the same size, and works in place.
        self.value.type = ir.TensorType(ir.DataType.FLOAT)
        self.value.shape = ir.Shape([self.layout.times.name, "rows_batch", self.channels])


def from_signal(build: Builder, signal: ir.Value, channels: int) -> Rows:
    batch, length = (build.op("Gather", build.op("Shape", signal), build.integers(axis)) for axis in (0, 2))
    timeline = Timeline(batch, length)
    times = count_to(build, build.op("Add", timeline.length, build.integers(1)))
    layout = Layout(timeline, times, count_to(build, timeline.length), lead=0, span=1)
    padded = build.op("Pad", build.op("Transpose", signal, perm=[2, 0, 1]), build.integers(0, 0, 0, 1, 0, 0))
    return Rows(padded, layout, channels)


def to_signal(build: Builder, rows: Rows) -> ir.Value:
    return build.op("Transpose", build.op("Gather", rows.value, rows.layout.rows), perm=[1, 2, 0])


def blocked(build: Builder, timeline: Timeline, steps: int, width: int, lead: int = 0, phases: bool = False) -> Layout:
    """Time is cut into [block, step, width]. Rows run [step, block, width], or with `phases` [step, width, block]."""
    if not phases and (steps, width) in timeline.layouts:
        return timeline.layouts[steps, width]
    span = steps * width
    blocks = build.op("Div", build.op("Add", timeline.length, build.integers(lead + span)), build.integers(span))
    numbers = count_to(build, build.op("Mul", blocks, build.integers(span)))

    def shuffled(shape: list[int], order: list[int]) -> ir.Value:
        return build.reshape(build.op("Transpose", build.reshape(numbers, *shape), perm=order), -1)

    times = shuffled([-1, steps, width], [1, 2, 0] if phases else [1, 0, 2])
    rows = shuffled([steps, width, -1], [2, 0, 1]) if phases else shuffled([steps, -1, width], [1, 0, 2])
    rows = build.op("Slice", rows, build.integers(lead), build.op("Add", timeline.length, build.integers(lead)))
    layout = Layout(timeline, times, rows, lead, span)
    if not phases:
        timeline.layouts[steps, width] = layout
    return layout


def rows_at(build: Builder, layout: Layout, times: ir.Value, lead: int, overshoot: int) -> ir.Value:
    """The row that holds each time step in `times - lead`. Steps outside the signal map to the spare row."""
    table = build.op("Pad", layout.rows, build.integers(lead, overshoot), build.constant(SPARE_ROW, "int64"))
    return build.op("GatherElements", table, times)


def reordered(build: Builder, rows: Rows, layout: Layout) -> Rows:
    indices = rows_at(build, rows.layout, layout.times, layout.lead, layout.span)
    return Rows(build.op("Gather", rows.value, indices), layout, rows.channels)


def with_spare_row(build: Builder, rows: Rows, fill: float) -> Rows:
    """Set the spare row to `fill`, which is the value that a convolution reads beyond the signal's ends."""
    shape = build.op("Concat", build.integers(1), rows.layout.timeline.batch, build.integers(rows.channels), axis=0)
    where, what = (build.op("Expand", build.constant(*item), shape) for item in ((SPARE_ROW, "int64"), (fill, "f4")))
    return Rows(build.op("ScatterElements", rows.value, where, what), rows.layout, rows.channels)


def averages(build: Builder, layout: Layout, *values: ir.Value) -> list[ir.Value]:
    """Each value's mean over time, as [1, batch * channels]. Summed in groups, since one long sum drifts."""
    length, groups = layout.timeline.length, layout.span
    share = build.op("Reciprocal", build.op("Cast", length, to=ir.DataType.FLOAT))
    table = build.op("Pad", build.op("Expand", share, length), build.integers(layout.lead, groups))
    weights = build.reshape(build.op("GatherElements", table, layout.times), groups, 1, -1)
    size = build.op("Div", build.op("Shape", layout.times), build.integers(groups))
    sums = (build.op("MatMul", weights, build.reshape(value, groups, size, -1)) for value in values)
    return [build.op("ReduceSum", partial, build.integers(0), keepdims=0) for partial in sums]


def count_to(build: Builder, end: ir.Value) -> ir.Value:
    return build.op("Range", build.constant(0, "int64"), build.op("Squeeze", end), build.constant(1, "int64"))
