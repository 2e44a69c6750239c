"""Let a graph of zero-padded convolutions run on a buffer that is longer than its content."""

from collections.abc import Callable
from typing import Any

import onnx_ir as ir
from numpy.typing import NDArray

from voxkiln.convert.comparison import Shapes
from voxkiln.convert.graphs import attribute
from voxkiln.convert.rewrite import CannotRewrite, Matches, NodeRewrite
from voxkiln.convert.writers import Builder
from voxkiln.runtime.bundle.probes import Tensors


class MaskPadding(NodeRewrite):
    """Before each convolution with more than one tap, set the unused frames to zero.

    A bias makes unused frames non-zero, and the next convolution would carry that back into the content. The graph
    gains the input `mask` [1, 1, N], which is 1 at valid frames. `shapes` are every value's for an input of `frames`
    frames, and `lay_out` turns the original's inputs into padded ones, the mask included.
    """

    name = "mask_padding"

    def __init__(self, mask: str, frames: int, shapes: Shapes, lay_out: Callable[[Tensors], Tensors]) -> None:
        self._name, self._frames, self._shapes, self._lay_out = mask, frames, shapes, lay_out

    def edit(self, model: ir.Model) -> Matches:
        model.graph.inputs.append(mask := ir.val(self._name, ir.DataType.FLOAT, ir.Shape([1, 1, "mask_length"])))
        # Caches: the mask for each number of time steps in a frame, and the masked form of each signal.
        self._masks = {1: mask}
        self._masked: dict[ir.Value, ir.Value] = {}
        return super().edit(model)

    def wants(self, node: ir.Node) -> bool:
        weight = node.inputs[1]
        return weight is not None and self._shapes[weight.name or ""][-1] > 1

    def rewrite(self, node: ir.Node, build: Builder) -> None:
        signal = node.inputs[0]
        assert signal is not None
        shape = self._shapes[signal.name or ""]
        steps, remainder = divmod(shape[-1], self._frames)
        if len(shape) != 3 or remainder or attribute(node, "auto_pad", "NOTSET") != "NOTSET":
            raise CannotRewrite("it does not run along a whole number of steps for each frame")
        if steps not in self._masks:
            columns = build.op("Tile", build.reshape(self._masks[1], 1, -1, 1), build.integers(1, 1, steps))
            self._masks[steps] = build.reshape(columns, 1, 1, -1)
        if signal not in self._masked:
            self._masked[signal] = build.op("Mul", signal, self._masks[steps])
        node.replace_input_with(0, self._masked[signal])

    def adapt(self, inputs: Tensors) -> Tensors:
        return self._lay_out(inputs)

    def align(self, expected: NDArray[Any], actual: NDArray[Any]) -> NDArray[Any]:
        return actual[..., : expected.shape[-1]] if actual.ndim == expected.ndim else actual

    def _candidates(self, model: ir.Model) -> list[ir.Node]:
        return [node for node in model.graph if node.op_type in ("Conv", "ConvTranspose") and not node.domain]
