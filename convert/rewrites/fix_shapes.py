"""Give every input a fixed shape, and fold the computations that become constant."""

from collections.abc import Sequence

import onnx
import onnx_ir as ir
import onnxsim
from onnx_ir.passes.common import LiftConstantsToInitializersPass

from voxkiln.convert.comparison import evaluate
from voxkiln.convert.graphs import keep_outputs, names
from voxkiln.convert.rewrite import Matches, Rewrite
from voxkiln.runtime.bundle.probes import Tensors
from voxkiln.runtime.errors import first_line

_MOST_ROUNDS = 3


class FixShapes(Rewrite):
    """Fixes each input to its shape in `example`. Inputs that were read only for their shape are removed."""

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
        ranks = [result.ndim for result in next(evaluate(model, names(model.graph.outputs), [self._example])).values()]
        # onnxsim keeps a symbol that it once inferred, even when later folding has made the size known.
        for _ in range(_MOST_ROUNDS):
            _forget_shapes(model.graph, ranks)
            try:
                model.graph = ir.from_proto(simplified(ir.to_proto(model))).graph
            except Exception as error:  # Its errors come from C++ and share no base class.
                return Matches(0, [f"the whole graph: onnxsim could not fold it ({first_line(error)})"])
            if all(
                value.shape is not None and value.shape.is_static() for node in model.graph for value in node.outputs
            ):
                break
        LiftConstantsToInitializersPass(lift_all_constants=True, size_limit=0)(model)
        keep_outputs(model, list(model.graph.outputs))
        return matches


def simplified(model: onnx.ModelProto) -> onnx.ModelProto:
    """Fold constants, but keep MatMul nodes as they are, since compilers recognise attention by them."""
    skipped = ["fuse_matmul_add_bias_into_gemm", "fuse_matmul_add_bias_into_gemm_batched"]
    result: onnx.ModelProto = onnxsim.simplify(model, skipped_optimizers=skipped)[0]
    return result


def _forget_shapes(graph: ir.Graph, output_ranks: Sequence[int]) -> None:
    for node in graph:
        for value in node.outputs:
            value.shape = None
    # ONNX wants at least a rank for each output.
    for value, rank in zip(graph.outputs, output_ranks, strict=True):
        value.shape = ir.Shape([None] * rank)


def _allows(declared: ir.Shape | None, shape: Sequence[int]) -> bool:
    if declared is None:
        return True
    return len(declared) == len(shape) and all(
        not isinstance(old, int) or old == new for old, new in zip(declared, shape, strict=True)
    )
