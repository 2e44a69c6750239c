"""Check a graph against the AX650 operator list of Pulsar2 7.0, in a second instead of a half-hour compile."""

from collections.abc import Collection, Iterator

import onnx_ir as ir

from voxkiln.convert.graphs import attribute, constant, describe, operand

LISTED = frozenset(
    """Abs Add And ArgMax ArgMin AveragePool BatchNormalization Cast Ceil Clip Concat Constant ConstantOfShape Conv
    ConvTranspose Cos DepthToSpace Div Elu Equal Erf Exp Expand Flatten Floor Gather GatherElements GatherND Gelu Gemm
    GlobalAveragePool GlobalMaxPool Greater GreaterOrEqual GridSample GroupNormalization HardSigmoid HardSwish Identity
    InstanceNormalization InverseSigmoid LayerNormalization LeakyRelu Less LessOrEqual LogSoftmax LpNormalization LSTM
    MatMul Max MaxPool Min Mish Mul Not Pad Pow PRelu ReduceL2 ReduceMax ReduceMean ReduceMin ReduceSum Relu Reshape
    Resize RMSNormalization RoiAlign RotaryEmbedding Round ScatterElements ScatterND Sigmoid Silu Sin Slice Softmax
    Softplus SpaceToDepth SpatialTransformer Split Sqrt Squeeze Sub Swish Tanh Tile TopK Transpose Unsqueeze Where
    Xor""".split()  # noqa: SIM905
)
# Operators that are on the list, but that users report as broken.
_FAULTY = {"Erf": "compiles to wrong values"} | dict.fromkeys(
    ("InverseSigmoid", "RotaryEmbedding", "Swish", "Xor"), "fails to build"
)
_CASTS = [ir.DataType[name] for name in ("UINT8", "INT8", "UINT16", "INT16", "UINT32", "INT32", "FLOAT")]
_NO_AUTO_PAD = ("auto_pad", "NOTSET", ["NOTSET"])
# An attribute, its value when absent, and the values allowed. Every item of a list value must be allowed.
_LIMITS: dict[str, list[tuple[str, object, Collection[object]]]] = {
    **{f"Arg{kind}": [("select_last_index", 0, [0])] for kind in ("Max", "Min")},
    **{f"Reduce{kind}": [("noop_with_empty_axes", 0, [0])] for kind in ("L2", "Max", "Mean", "Min", "Sum")},
    "AveragePool": [_NO_AUTO_PAD, ("count_include_pad", 0, [1])],
    "BatchNormalization": [("training_mode", 0, [0])],
    "Cast": [("to", None, _CASTS)],
    "Conv": [_NO_AUTO_PAD],
    "ConvTranspose": [_NO_AUTO_PAD, ("dilations", 1, [1]), ("output_shape", None, [None])],
    "DepthToSpace": [("mode", "DCR", ["DCR"])],
    "Gemm": [("alpha", 1, [1]), ("beta", 1, [1])],
    "LpNormalization": [("p", 2, [1, 2])],
    "LSTM": [("layout", 0, [0]), ("input_forget", 0, [0])]
    + [(name, None, [None]) for name in ("activations", "activation_alpha", "activation_beta", "clip")],
    "MaxPool": [_NO_AUTO_PAD, ("dilations", 1, [1]), ("storage_order", 0, [0])],
    "Pad": [("mode", "constant", ["constant"])],
    "Resize": [("mode", "nearest", ["nearest", "linear"])],
}
_UNAVAILABLE_INPUTS = {"Pad": {3: "axes"}, "LSTM": {4: "sequence_lens", 7: "P"}}


def operator_faults(model: ir.Model, allowed: Collection[str] = ()) -> Iterator[str]:
    """One line for each thing that the compiler would refuse. Operators in `allowed` are skipped."""
    for value in (*model.graph.inputs, *model.graph.outputs):
        if value.shape is None or not value.shape.is_static():
            yield f"{value.name} has no fixed shape"
    for node in model.graph:
        if node.op_type not in allowed:
            yield from (f"{describe(node)}: {fault}" for fault in _faults(node))


def _faults(node: ir.Node) -> Iterator[str]:
    if node.domain or node.op_type not in LISTED:
        yield "not on the AX650 list"
        return
    if node.op_type in _FAULTY:
        yield f"listed, but it {_FAULTY[node.op_type]}"
    for name, default, permitted in _LIMITS.get(node.op_type, []):
        value = attribute(node, name, default)
        if any(item not in permitted for item in (value if isinstance(value, list | tuple) else [value])):
            yield f"{name}={value} is not supported"
    for index, name in _UNAVAILABLE_INPUTS.get(node.op_type, {}).items():
        if operand(node, index) is not None:
            yield f"its {name} input is not supported"
    if fault := _other_fault(node):
        yield fault


def _other_fault(node: ir.Node) -> str | None:
    """The limits that involve shapes, or more than one attribute."""
    first, second = _shape(node, 0), _shape(node, 1)
    match node.op_type:
        case "LayerNormalization" | "LpNormalization" if attribute(node, "axis", -1) not in (-1, len(first or ()) - 1):
            return "it has to work on the last axis"
        case "Gather" if second is not None and len(second) != 1:
            return f"its indices have rank {len(second)}, not 1"
        case "Pow" if (exponent := constant(node.inputs[1])) is None or exponent.size != 1:
            return "its exponent has to be one constant"
        case "PRelu" if first and len(first) == 4 and second not in (None, (first[1],), (1, first[1], 1, 1)):
            return "on a rank 4 input, its slope has to be [C] or [1, C, 1, 1]"
        case "Resize" if attribute(node, "mode", "nearest") == "nearest":
            return None if attribute(node, "nearest_mode") == "round_prefer_ceil" else "it needs round_prefer_ceil"
        case "RoiAlign" if not attribute(node, "sampling_ratio"):
            return "sampling_ratio=0 is not supported"
        case "ConvTranspose" if extra := attribute(node, "output_padding"):
            ends = attribute(node, "pads", [0] * 2 * len(extra))[len(extra) :]
            return "output_padding exceeds the end pads" if any(map(int.__gt__, extra, ends)) else None
    return None


def _shape(node: ir.Node, index: int) -> tuple[object, ...] | None:
    value = operand(node, index)
    return None if value is None or value.shape is None else tuple(value.shape)
