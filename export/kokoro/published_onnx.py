"""Recover the checkpoint's tensors from the published ONNX file, and run that file as the reference."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import numpy_helper

from voxkiln.export.kokoro.layers import ONNX_GATE_ORDER
from voxkiln.runtime.engines.kokoro.package import Weights
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.verification.durations import PREDICTED

Named = Iterator[tuple[str, NDArray[Any]]]


def recover_weights(model: onnx.ModelProto) -> Weights:
    """Tracing kept the names of some tensors. The rest are named after the node that uses them."""
    stored = {tensor.name: tensor for tensor in model.graph.initializer if not tensor.external_data}
    weights = {
        name.split(".", 1)[1]: numpy_helper.to_array(tensor)
        for name, tensor in stored.items()
        if name.startswith(("encoder.", "decoder.")) and ".stft." not in name
    }
    for node in model.graph.node:
        if node.op_type not in ("Conv", "ConvTranspose", "MatMul", "LSTM") or "stft" in node.name:
            continue
        # Each tensor is popped, so that ALBERT's repeats of its shared layer do not add it again.
        operands = [numpy_helper.to_array(stored.pop(name)) for name in node.input[1:4] if name in stored]
        if node.op_type == "LSTM" and len(operands) == 3:
            weights.update(_lstm(_module(node.name), *operands))
        elif operands and operands[0].ndim > 1:
            weights[f"{_module(node.name)}.weight"] = operands[0].T if node.op_type == "MatMul" else operands[0]
    return weights


def with_durations_output(model: onnx.ModelProto) -> bytes:
    """The same graph, with each symbol's rounded duration as an extra output."""
    rounded = [node.output[0] for node in model.graph.node if node.op_type == "Round"]
    if len(rounded) != 1:
        raise InputError("The source graph does not round its durations as Kokoro does. Use the published file.")
    model.graph.node.append(onnx.helper.make_node("Identity", rounded, [PREDICTED]))
    model.graph.output.append(onnx.helper.make_tensor_value_info(PREDICTED, onnx.TensorProto.FLOAT, None))
    return bytes(model.SerializeToString())


def _module(node_name: str) -> str:
    """`/encoder/text_encoder/cnn.0/cnn.0.0/Conv` is `text_encoder.cnn.0.0`."""
    steps = node_name.strip("/").split("/")[1:-1]
    name = ".".join(step for step, following in pairwise([*steps, ""]) if not following.startswith(f"{step}."))
    return f"predictor.{name}" if re.match("F0|N|shared", name) else name


def _lstm(name: str, inputs: NDArray[Any], recurrent: NDArray[Any], biases: NDArray[Any]) -> Named:
    if biases.ndim != 2 or biases.shape[1] % 8 or {len(inputs), len(recurrent), len(biases)} != {2}:
        raise InputError(f"The source's {name} is not a bidirectional LSTM. Use the published file.")
    input_biases, recurrent_biases = np.split(biases, 2, axis=1)
    kinds = {"weight_ih": inputs, "weight_hh": recurrent, "bias_ih": input_biases, "bias_hh": recurrent_biases}
    for kind, directions in kinds.items():
        for suffix, stacked in zip(("", "_reverse"), directions, strict=True):
            gates = np.array_split(stacked, 4)
            yield f"{name}.{kind}_l0{suffix}", np.concatenate([gates[index] for index in np.argsort(ONNX_GATE_ORDER)])
