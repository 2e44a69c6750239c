"""Reading, querying and editing onnx-ir graphs. Equal edits give equal bytes."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray
from onnx.reference import ReferenceEvaluator
from onnx_ir.passes.common import RemoveUnusedNodesPass

from voxkiln.runtime.bundle.onnx_file import read_onnx
from voxkiln.runtime.errors import InputError, first_line

_MAGNIFIERS = frozenset({"Round", "Ceil", "Floor", "CumSum", "Atan"})


def load(source: Path | bytes) -> ir.Model:
    """A model with all its weights in memory."""
    model = ir.from_proto(read_onnx(source))
    if isinstance(source, bytes):
        return model
    try:
        ir.external_data.set_base_dir(model.graph, source.parent)
        return ir.external_data.load_to_model(model)
    except (OSError, ValueError) as error:
        raise InputError(f"The weights of {source} cannot be read ({first_line(error)}). Copy them again.") from None


def serialise(model: ir.Model) -> bytes:
    return bytes(ir.to_proto(model).SerializeToString(deterministic=True))


def values_by_name(model: ir.Model) -> dict[str, ir.Value]:
    return ir.convenience.create_value_mapping(model.graph, include_subgraphs=False)


def names(values: Iterable[ir.Value]) -> list[str]:
    return [value.name or "" for value in values]


def describe(node: ir.Node) -> str:
    """The node's operator and name, by which a user can find it in a graph viewer."""
    return f"{node.op_type} node {node.name or node.outputs[0].name}"


def attribute(node: ir.Node, name: str, default: Any = None) -> Any:
    return node.attributes[name].value if name in node.attributes else default


def operand(node: ir.Node, index: int) -> ir.Value | None:
    """An optional input of the node, or None if it is left out."""
    return node.inputs[index] if index < len(node.inputs) else None


def ancestors(values: Iterable[ir.Value | None]) -> set[ir.Node]:
    """Every node that has to run to give `values`."""
    found: set[ir.Node] = set()
    pending = list(values)
    while pending:
        value = pending.pop()
        if value is not None and (node := value.producer()) is not None and node not in found:
            found.add(node)
            pending.extend(node.inputs)
    return found


def fragile_nodes(model: ir.Model) -> set[ir.Node]:
    """Nodes whose last bit matters, since their result is rounded, summed along time or turned into a phase."""
    return ancestors(value for node in model.graph if node.op_type in _MAGNIFIERS for value in node.inputs)


def sources(value: ir.Value | None, op_type: str) -> list[ir.Value]:
    """The inputs of the node that produces `value`. Raises LookupError unless that node is an `op_type`."""
    node = value.producer() if value is not None else None
    if node is None or node.op_type != op_type or node.domain:
        raise LookupError(op_type)
    return [item for item in node.inputs if item is not None]


def is_constant(value: ir.Value | None) -> bool:
    """Whether no graph input and no random draw affects a value."""
    pending, seen = [value], set()
    while pending:
        if (item := pending.pop()) is None or item in seen:
            continue
        seen.add(item)
        node = item.producer()
        if item.const_value is None if node is None else node.op_type.startswith("Random"):
            return False
        pending.extend(node.inputs if node else ())
    return value is not None


def constant(value: ir.Value | None) -> NDArray[Any] | None:
    """The content of a constant value, even if the graph computes it from other constants. Otherwise None."""
    if value is None:
        return None
    if (tensor := ir.convenience.get_const_tensor(value)) is not None:
        return tensor.numpy()
    if value.graph is None or not is_constant(value):
        return None
    part = ir.convenience.extract(value.graph, [], [value])
    return np.asarray(ReferenceEvaluator(ir.to_proto(ir.Model(part, ir_version=10))).run(None, {})[0])  # type: ignore[index]


def prune(model: ir.Model) -> None:
    """Drop the nodes and weights that no output needs."""
    RemoveUnusedNodesPass()(model)


def share_small_constants(model: ir.Model) -> None:
    """Merge the equal constants that a Writer added, so that the model loads faster. Named weights are not merged."""
    first: dict[tuple[object, ...], ir.Value] = {}
    for name, value in model.graph.initializers.items():
        if "/constant_" in name and (tensor := value.const_value) is not None:
            kept = first.setdefault((tensor.dtype, tensor.shape.numpy(), tensor.tobytes()), value)
            if kept is not value:
                value.replace_all_uses_with(kept)
    prune(model)


def keep_outputs(model: ir.Model, outputs: Sequence[ir.Value]) -> None:
    """Make `outputs` the only outputs, and drop whatever they do not need, inputs included."""
    model.graph.outputs.clear()
    model.graph.outputs.extend(outputs)
    prune(model)
    for unused in [value for value in model.graph.inputs if not value.uses() and not value.is_graph_output()]:
        model.graph.inputs.remove(unused)
