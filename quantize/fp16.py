"""Convert a float graph to fp16, keeping in fp32 the operations that overflow or lose too much.

onnxconverter-common retypes the graph and places the casts. It is given a copy without weights, so
a model may exceed protobuf's 2 GB, and lazy weights are never all in memory at once.
"""

from collections.abc import Collection

import numpy as np
import onnx_ir as ir
from onnx_ir.passes import common as passes
from onnxconverter_common import float16

from voxkiln.runtime.errors import CheckFailed

FLOAT, HALF = ir.DataType.FLOAT, ir.DataType.FLOAT16
LARGEST = float(np.finfo(np.float16).max)
# A square overflows from 256 on, and long sums lose their small terms.
SENSITIVE = frozenset(
    {"Pow", "Sqrt", "ReduceMean", "ReduceSumSquare", "ReduceL2", "Exp", "Log", "Softmax", "LogSoftmax"}
)
# Between two sensitive operations, such as where a norm adds its epsilon, these have to stay in fp32 too.
_ARITHMETIC = frozenset({"Add", "Sub", "Mul", "Div"})
# These name their output's type in an attribute, which the converter leaves alone.
_SELF_TYPED = frozenset({"Cast", "RandomNormal", "RandomNormalLike", "RandomUniform", "EyeLike"})


def to_fp16(model: ir.Model, sensitive: Collection[str] = SENSITIVE) -> ir.Model:
    """A copy whose float inputs, outputs, weights and operations are fp16, but for the `sensitive` ones.

    The result has to be checked on a device that computes in fp16. A CPU widens it and hides its faults.
    """
    model = model.clone()
    passes.LiftConstantsToInitializersPass(lift_all_constants=True, size_limit=0)(model)
    if any(value.type is None for node in model.graph for value in node.outputs):
        passes.ShapeInferencePass(strict_mode=False, check_type=False, data_prop=False)(model)
    _shield_outputs(model.graph)
    passes.NameFixPass()(model)
    kept = _kept_nodes(model.graph, sensitive)
    _separate_weights(model.graph, kept)
    weights = _take_weights(model.graph)
    skeleton = ir.to_proto(model)
    # The converter would take a weight that has a value_info for a computed value, and cast it.
    described = [info for info in skeleton.graph.value_info if info.name not in weights]
    skeleton.graph.ClearField("value_info")
    skeleton.graph.value_info.extend(described)
    converted = ir.from_proto(
        float16.convert_float_to_float16(
            skeleton,
            disable_shape_infer=True,
            op_block_list=[],
            node_block_list=[node.name for node in kept],
            check_fp16_ready=False,
        )
    )
    assert isinstance(converted, ir.Model)
    for name, tensor in weights.items():
        value = converted.graph.initializers[name]
        value.const_value = _halved(name, tensor) if value.dtype == HALF else tensor
        value.shape = ir.Shape(tensor.shape.numpy())
    _bypass_round_trips(converted.graph)
    passes.RemoveUnusedNodesPass()(converted)
    passes.IdentityEliminationPass()(converted)
    return converted


def _shield_outputs(graph: ir.Graph) -> None:
    """The converter deletes a cast that feeds another cast, even when it also gives a graph output."""
    for index, output in enumerate(graph.outputs):
        if output.dtype == FLOAT and output.producer() is not None and output.uses():
            name, output.name = output.name, f"{output.name}/inner"
            outer = ir.Value(name=name, type=output.type, shape=output.shape)
            graph.append(ir.node("Identity", [output], outputs=[outer]))
            graph.outputs[index] = outer


def _kept_nodes(graph: ir.Graph, sensitive: Collection[str]) -> list[ir.Node]:
    # The converter's own list is of operators without an fp16 form.
    wide = {*sensitive, *float16.DEFAULT_OP_BLOCK_LIST}

    def keeps(node: ir.Node) -> bool:
        if node.op_type in _SELF_TYPED:
            return node.outputs[0].dtype == FLOAT
        between = (
            node.op_type in _ARITHMETIC
            and any(source.op_type in sensitive for source in node.predecessors())
            and any(user.op_type in sensitive for user in node.successors())
        )
        return between or node.op_type in wide

    kept = [node for node in graph if keeps(node)]
    for node in kept:
        if untyped := [value.name for value in (*node.inputs, *node.outputs) if value and not value.type]:
            raise ValueError(f"{node.name} has to stay in fp32, but the type of {untyped[0]} cannot be inferred")
    return kept


def _separate_weights(graph: ir.Graph, kept: Collection[ir.Node]) -> None:
    """A weight that both fp16 and fp32 nodes read is needed in both types."""
    wide = set(kept)
    for weight in [value for value in graph.initializers.values() if value.dtype == FLOAT]:
        uses = [use for use in weight.uses() if use.node in wide]
        if uses and len(uses) < len(weight.uses()):
            copy = ir.val(f"{weight.name}/fp32", FLOAT, weight.shape)
            copy.const_value = weight.const_value
            graph.register_initializer(copy)
            for node, index in uses:
                node.replace_input_with(index, copy)


def _take_weights(graph: ir.Graph) -> dict[str, ir.TensorProtocol]:
    weights = {}
    for name, value in graph.initializers.items():
        if value.const_value is not None and value.const_value.dtype == FLOAT:
            weights[name] = value.const_value
            value.const_value = ir.tensor(np.empty(0, np.float32), name=name)
    return weights


def _halved(name: str, tensor: ir.TensorProtocol) -> ir.TensorProtocol:
    wide = tensor.numpy()
    # The converter would clamp such a weight, which silently changes the model.
    if (largest := np.abs(wide).max(initial=0, where=np.isfinite(wide))) > LARGEST:
        raise CheckFailed(f"{name} reaches {largest:g}, which is beyond the range of fp16. Use precision=fp32.")
    shape = ir.Shape(tensor.shape.numpy())
    return ir.LazyTensor(lambda: ir.tensor(tensor.numpy().astype(np.float16), name=name), HALF, shape, name=name)


def _bypass_round_trips(graph: ir.Graph) -> None:
    """The converter leaves fp32 -> fp16 -> fp32 wherever the value has a second reader, and that still overflows."""
    for widen in [node for node in graph if _casts_to(node, FLOAT)]:
        for narrow in widen.predecessors():
            source = narrow.inputs[0] if _casts_to(narrow, HALF) else None
            if source is not None and source.dtype == FLOAT:
                widen.outputs[0].replace_all_uses_with(source)


def _casts_to(node: ir.Node, dtype: ir.DataType) -> bool:
    return node.op_type == "Cast" and node.attributes["to"].value == dtype
