"""Run a graph before and after a rewrite, and find the first node at which the results differ."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray
from onnxruntime import ExecutionOrder, GraphOptimizationLevel, SessionOptions

from voxkiln.convert.graphs import describe, names, serialise, values_by_name
from voxkiln.convert.rewrite import Rewrite
from voxkiln.runtime.audio.measures import snr_db
from voxkiln.runtime.bundle.probes import Tensors
from voxkiln.runtime.targets.cpu import Cpu

Shapes = dict[str, tuple[int, ...]]


def evaluate(model: ir.Model, wanted: Sequence[str], samples: Iterable[Tensors]) -> Iterator[Tensors]:
    """For each sample, the named values, which need not be outputs. Inputs that the graph lacks are ignored."""
    return _evaluate_copy(model.clone(), wanted, samples, None)


def _evaluate_copy(
    exposed: ir.Model, wanted: Sequence[str], samples: Iterable[Tensors], options: SessionOptions | None
) -> Iterator[Tensors]:
    values = values_by_name(exposed)
    exposed.graph.outputs.clear()
    exposed.graph.outputs.extend(values[name] for name in dict.fromkeys(wanted))
    graph = Cpu().open(serialise(exposed), options)
    inputs = names(exposed.graph.inputs)
    for sample in samples:
        yield graph.run({name: sample[name] for name in inputs if name in sample})


def value_shapes(model: ir.Model, sample: Tensors) -> Shapes:
    """The shape that every value has for one input, which shape inference cannot tell."""
    measured = model.clone()
    values = values_by_name(measured)
    shapes = {name: tuple(v.const_value.shape.numpy()) for name, v in values.items() if v.const_value is not None}
    computed = [name for name, value in values.items() if name not in shapes and _is_tensor(value)]
    measured.graph.extend(
        ir.node("Shape", [values[name]], outputs=[ir.Value(name=f"{name}/shape")]) for name in computed
    )
    options = Cpu().session_options()
    # In this order each Shape runs as soon as it can. Otherwise every value would stay in memory until the end.
    options.execution_order = ExecutionOrder.PRIORITY_BASED
    # Hardly any nodes can be fused once all their outputs are read, so looking for them only takes time.
    options.graph_optimization_level = GraphOptimizationLevel.ORT_DISABLE_ALL
    found = next(_evaluate_copy(measured, [f"{name}/shape" for name in computed], [sample], options))
    return shapes | {name: tuple(found[f"{name}/shape"].tolist()) for name in computed}


def _is_tensor(value: ir.Value) -> bool:
    node = value.producer()
    return not isinstance(value.type, ir.SequenceType) and not (node and "Sequence" in node.op_type)


def agreement_db(expected: NDArray[Any], actual: NDArray[Any]) -> float:
    """The SNR, or -inf for a NaN or a different shape. Infinities, as in attention masks, must coincide."""
    if expected.shape == actual.shape:
        masked = np.isinf(expected) & (expected == actual)
        expected, actual = np.where(masked, 0, expected), np.where(masked, 0, actual)
    score = snr_db(expected, actual)
    return -math.inf if math.isnan(score) else score


def first_divergence(
    rewrite: Rewrite, before: ir.Model, after: ir.Model, sample: Tensors, adapted: Tensors, tolerance_db: float
) -> str:
    """The earliest node that is wrong and whose error reaches an output."""
    known = values_by_name(before)
    produced = names(value for node in after.graph for value in node.outputs)
    pairs = {name: rewrite.original_name(name) for name in produced if name and rewrite.original_name(name) in known}
    expected = next(evaluate(before, list(pairs.values()), [sample]))
    actual = next(evaluate(after, list(pairs), [adapted]))
    scores = {
        name: agreement_db(expected[old], rewrite.align(expected[old], actual[name]))
        for name, old in pairs.items()
        # Integers are mostly shapes, which a rewrite may change on purpose.
        if expected[old].dtype.kind == "f" or name in names(after.graph.outputs)
    }
    wrong = {name for name, score in scores.items() if score < tolerance_db}
    # Walk up from the outputs and stop at values that agree, to ignore differences that never reach an output.
    suspects = set(after.graph.outputs)
    first = None
    for node in reversed(after.graph):
        for value in suspects.intersection(node.outputs):
            if value.name in wrong or value.name not in scores:
                suspects.update(item for item in node.inputs if item is not None)
        faulty = [value.name for value in node.outputs if value in suspects and value.name in wrong]
        if faulty:
            first = f"{describe(node)} (value {faulty[0]}, {scores[faulty[0]]:.1f} dB)"
    return first or "unknown, since the graphs agree once ONNX Runtime's operator fusion is prevented"
