"""Recover a trainable voice from its ONNX graph."""

import re
from pathlib import Path

import onnx
import torch
from onnx import numpy_helper
from pydantic import TypeAdapter, ValidationError
from torch import Tensor

from voxkiln.runtime.bundle.onnx_file import read_onnx
from voxkiln.runtime.engines.vits.description import DECODER_GEOMETRY
from voxkiln.runtime.engines.vits.layout import EMBEDDINGS
from voxkiln.runtime.engines.vits.voice import Voice
from voxkiln.runtime.errors import InputError
from voxkiln.train.importing.pretrained import Pretrained
from voxkiln.train.importing.shapes import architecture_of

_PARAMETER = re.compile(r"(enc_p|dec|flow|dp|emb_g|text|cond|pitch)\.[\w.]+")
_DILATED = re.compile(r"dec\.resblocks\.(\d+)\.convs1?\.(\d+)")
_TABLES = {"input": EMBEDDINGS["symbols"], "sid": EMBEDDINGS["speakers"]}


def read_onnx_voice(path: Path, voice: Voice) -> Pretrained:
    model = read_onnx(path)
    graph, metadata = model.graph, {entry.key: entry.value for entry in model.metadata_props}
    if any(tensor.data_location == onnx.TensorProto.EXTERNAL for tensor in graph.initializer):
        raise InputError(f"{path} keeps its weights in another file. Save it as one file.")
    if any(node.op_type in ("ConvInteger", "QLinearConv", "DequantizeLinear") for node in graph.node):
        raise InputError(f"{path} is quantised, so its weights cannot come back exactly. Use the float voice.")
    if any(t.data_type != onnx.TensorProto.FLOAT and _PARAMETER.fullmatch(t.name) for t in graph.initializer):
        raise InputError(f"{path} has reduced precision, so its weights cannot come back exactly. Use the float voice.")
    constants = {tensor.name: torch.from_numpy(numpy_helper.to_array(tensor).copy()) for tensor in graph.initializer}
    # The exporter stores equal tensors once, and gives the others their names with Identity.
    for node in graph.node:
        if node.op_type == "Identity" and node.input[0] in constants:
            constants[node.output[0]] = constants[node.input[0]]
    weights = {name: tensor for name, tensor in constants.items() if _PARAMETER.fullmatch(name)}

    convolutions = {}
    for node in graph.node:
        if node.op_type == "Gather" and node.input[1] in _TABLES and node.input[0] in constants:
            weights[_TABLES[node.input[1]]] = constants[node.input[0]]
        # Folding weight norm leaves a weight nameless, but the name of the bias still identifies the layer.
        elif node.op_type in ("Conv", "ConvTranspose") and node.input[-1].endswith(".bias"):
            layer = node.input[-1].removesuffix(".bias")
            convolutions[layer] = node
            if node.input[1] in constants:
                weights[f"{layer}.weight"] = constants[node.input[1]]
    if "dp.flows.0.logs" not in weights and (logs := _affine_log_scale(graph, constants)) is not None:
        weights["dp.flows.0.logs"] = logs

    strides = [_attribute(node, "strides") for layer, node in convolutions.items() if layer.startswith("dec.ups.")]
    dilations: dict[str, list[int]] = {}
    for layer, node in convolutions.items():
        if match := _DILATED.fullmatch(layer):
            dilations.setdefault(match.group(1), []).append(_attribute(node, "dilations"))
    first_stage = [dilations.get(str(block), []) for block in range(len(dilations) // max(1, len(strides)))]
    if DECODER_GEOMETRY in metadata:
        strides, first_stage = _stated_geometry(path, metadata[DECODER_GEOMETRY])
    return Pretrained(path, architecture_of(path, weights, strides, first_stage), voice, weights)


def _stated_geometry(path: Path, text: str) -> tuple[list[int], list[list[int]]]:
    try:
        return TypeAdapter(tuple[list[int], list[list[int]]]).validate_json(text)
    except ValidationError:
        raise InputError(f"{path} has damaged {DECODER_GEOMETRY} metadata. Copy or export it again.") from None


def _affine_log_scale(graph: onnx.GraphProto, constants: dict[str, Tensor]) -> Tensor | None:
    """The graph has (y - m) * exp(-logs), with the negation, or the exponential too, folded into a constant."""
    shifted = {node.output[0] for node in graph.node if node.op_type == "Sub" and node.input[1] == "dp.flows.0.m"}
    exponents = {node.output[0]: node.input[0] for node in graph.node if node.op_type == "Exp"}
    for node in graph.node:
        if node.op_type == "Mul" and node.input[0] in shifted:
            factor = node.input[1]
            if factor in constants:
                return -constants[factor].double().log().float()
            if exponents.get(factor) in constants:
                return -constants[exponents[factor]]
    return None


def _attribute(node: onnx.NodeProto, name: str) -> int:
    return next((int(attribute.ints[0]) for attribute in node.attribute if attribute.name == name), 1)
