"""Let a graph with edge padding run on a buffer that is longer than its content."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray

from voxkiln.convert.graphs import names
from voxkiln.convert.rewrite import CannotRewrite, Matches
from voxkiln.convert.rewrites.padding import EdgePadRewrite, pad_amounts
from voxkiln.convert.writers import Builder
from voxkiln.runtime.bundle.probes import Tensors


class FillPadding(EdgePadRewrite):
    """Before each edge Pad, fill the unused frames with the last valid one.

    An edge Pad repeats the buffer's last frame, where the model expects the content's. The graph gains two inputs,
    unless it has them: `mask` [1, 1, N] is 1 at valid frames, and `last` [N, 1] is 1 at the last of them.
    `lay_out` turns the original graph's inputs into padded inputs, including `mask` and `last`.
    """

    name = "fill_padding"

    def __init__(self, mask: str, last: str, lay_out: Callable[[Tensors], Tensors]) -> None:
        self._names = (mask, last)
        self._lay_out = lay_out

    def edit(self, model: ir.Model) -> Matches:
        mask, last = self._names
        self._mask = _input(model.graph, mask, [1, 1, f"{mask}_length"])
        self._last = _input(model.graph, last, [f"{mask}_length", 1])
        self._unused: ir.Value | None = None
        return super().edit(model)

    def rewrite(self, node: ir.Node, build: Builder) -> None:
        if set(pad_amounts(node)) != {-1}:
            raise CannotRewrite("it does not pad the last axis alone")
        if self._unused is None:
            self._unused = build.op("Sub", build.constant(1, np.float32), self._mask)
        # A product with a one-hot column picks the frame without an index that changes from run to run.
        last_frame = build.op("MatMul", node.inputs[0], self._last)
        valid = build.op("Mul", node.inputs[0], self._mask)
        node.replace_input_with(0, build.op("Add", valid, build.op("Mul", last_frame, self._unused)))

    def adapt(self, inputs: Tensors) -> Tensors:
        return self._lay_out(inputs)

    def align(self, expected: NDArray[Any], actual: NDArray[Any]) -> NDArray[Any]:
        return actual[tuple(map(slice, expected.shape))] if actual.ndim == expected.ndim else actual


def _input(graph: ir.Graph, name: str, shape: list[int | str]) -> ir.Value:
    if name not in names(graph.inputs):
        graph.inputs.append(ir.val(name, ir.DataType.FLOAT, ir.Shape(shape)))
    return graph.inputs[names(graph.inputs).index(name)]
