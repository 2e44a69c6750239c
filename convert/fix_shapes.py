"""Give every input one shape, and fold all that follows from it."""

from collections.abc import Sequence

import onnx_ir as ir
import onnxsim
from onnx_ir.passes.common import LiftConstantsToInitializersPass

from voxkiln.convert.comparison import evaluate
from voxkiln.convert.graphs import keep_outputs, names
from voxkiln.convert.rewrite import Matches, Rewrite
from voxkiln.runtime.errors import first_line
from voxkiln.runtime.probes import Tensors


class FixShapes(Rewrite):
    """Each input takes its shape in `example`, and is a match if that is news. Inputs that only lent their shape go."""

    name = "fix_shapes"

    def __init__(self, example: Tensors) -> None:
        self._example = example

    def edit(self, model: ir.Model) -> Matches:
        matches = Matches()
        shapes = {name: array.shape for name, array in self._example.items()}
        for value in model.graph.inputs:
            shape = shapes.get(value.name or "")
            if value.is_initializer() or (shape is None and value.shape is not None and value.shape.is_static()):
                continue
            if shape is None:
                matches.refusals.append(f"input {value.name}: no shape was given for it")
            elif not _allows(value.shape, shape):
                matches.refusals.append(f"input {value.name}: it is declared as {value.shape}, not {list(shape)}")
            elif value.shape != ir.Shape(shape):
                value.shape = ir.Shape(shape)
                matches.count += 1
        if matches.refusals or not matches.count:
            return Matches(0, matches.refusals)
        # Recorded shapes name the old symbols, which would survive inference.
        for node in model.graph:
            for value in node.outputs:
                value.shape = None
        # ONNX wants at least a rank for each output.
        results = next(evaluate(model, names(model.graph.outputs), [self._example]))
        for value, result in zip(model.graph.outputs, results.values(), strict=True):
            value.shape = ir.Shape([None] * result.ndim)
        try:
            folded, _ = onnxsim.simplify(ir.to_proto(model))
        except Exception as error:  # Its errors come from C++ and share no base class.
            return Matches(0, [f"the whole graph: onnxsim could not fold it ({first_line(error)})"])
        model.graph = ir.from_proto(folded).graph
        LiftConstantsToInitializersPass(lift_all_constants=True, size_limit=0)(model)
        keep_outputs(model, list(model.graph.outputs))
        return matches


def _allows(declared: ir.Shape | None, shape: Sequence[int]) -> bool:
    if declared is None:
        return True
    return len(declared) == len(shape) and all(
        not isinstance(old, int) or old == new for old, new in zip(declared, shape, strict=True)
    )
