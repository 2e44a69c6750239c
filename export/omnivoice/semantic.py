"""The encoder's semantic half: resampling, HuBERT, and the convolutions after it."""

import math

import numpy as np
import onnx_ir as ir

from voxkiln.convert.writers import TO_THE_END
from voxkiln.export.omnivoice.architecture import Hubert
from voxkiln.export.omnivoice.tensors import POSITION_CONV, POSITION_DIRECTION, POSITION_GAIN
from voxkiln.export.omnivoice.writer import GraphWriter

# With this many zeros at each end, HuBERT gives exactly two frames for each of the codec's.
EDGE_SAMPLES = 160


def semantic_features(write: GraphWriter, hubert: Hubert, audio: ir.Value) -> ir.Value:
    """24 kHz [1, 1, samples] to [1, width, frames]."""
    write.scope = "semantic_model"
    hidden = total = _embed(write, hubert, _to_16_khz(write, audio))
    for index in range(hubert.num_hidden_layers):
        hidden = _layer(write, hubert, f"semantic_model.encoder.layers.{index}", hidden)
        total = write.op("Add", total, hidden)
    write.scope = "encoder_semantic"
    every_second = write.op("Slice", total, *map(write.integers, (0, TO_THE_END, 1, 2)))
    mean = write.op("Mul", every_second, write.constant(1 / (hubert.num_hidden_layers + 1)))
    value = write.conv("encoder_semantic.conv", write.transpose(mean, 0, 2, 1))
    for block in ("encoder_semantic.conv_blocks.0", "encoder_semantic.conv_blocks.1"):
        for unit in (f"{block}.res_units.0", f"{block}.res_units.1"):
            branch = write.conv(f"{unit}.conv1", write.op("Elu", value))
            value = write.op("Add", value, write.conv(f"{unit}.conv2", write.op("Elu", branch)))
        value = write.conv(f"{block}.conv", value)
    return value


def _to_16_khz(write: GraphWriter, audio: ir.Value) -> ir.Value:
    """torchaudio's default resampler, which the codec was trained with: two output phases for every three samples."""
    zeros_crossed = (1.98 * (np.arange(-10, 13) / 3 - np.arange(2)[:, None, None] / 2)).clip(-6, 6)
    filters = 0.66 * np.sinc(zeros_crossed) * np.cos(np.pi * zeros_crossed / 12) ** 2
    phases = write.op("Conv", audio, write.constant(filters), kernel_shape=[23], strides=[3], pads=[10, 12])
    return write.reshape(write.transpose(phases, 0, 2, 1), 1, 1, -1)


def _embed(write: GraphWriter, hubert: Hubert, value: ir.Value) -> ir.Value:
    for index, stride in enumerate(hubert.conv_stride):
        name = f"semantic_model.feature_extractor.conv_layers.{index}"
        value = write.conv(f"{name}.conv", value, stride=stride, pad=0 if index else EDGE_SAMPLES)
        if index == 0:
            value = write.op("InstanceNormalization", value, *_affine(write, f"{name}.layer_norm"), epsilon=1e-5)
        value = _gelu(write, value)
    value = _norm(write, hubert, "semantic_model.feature_projection.layer_norm", write.transpose(value, 0, 2, 1))
    value = write.linear("semantic_model.feature_projection.projection", value)
    direction, taps = write.weights[POSITION_DIRECTION].astype(np.float64), hubert.num_conv_pos_embeddings
    kernel = write.weights[POSITION_GAIN] * direction / np.linalg.norm(direction, axis=(0, 1))
    position = write.op(
        "Conv",
        write.transpose(value, 0, 2, 1),
        write.constant(kernel),
        write.weight(f"{POSITION_CONV}.bias"),
        kernel_shape=[taps],
        group=hubert.num_conv_pos_embedding_groups,
        pads=[taps // 2, (taps - 1) // 2],
    )
    value = write.op("Add", value, write.transpose(_gelu(write, position), 0, 2, 1))
    return _norm(write, hubert, "semantic_model.encoder.layer_norm", value)


def _layer(write: GraphWriter, hubert: Hubert, name: str, hidden: ir.Value) -> ir.Value:
    write.scope = name
    size = hubert.hidden_size // hubert.num_attention_heads
    queries, keys, values = (
        write.reshape(write.linear(f"{name}.attention.{kind}_proj", hidden), 1, -1, hubert.num_attention_heads, size)
        for kind in "qkv"
    )
    scores = write.op("MatMul", write.transpose(queries, 0, 2, 1, 3), write.transpose(keys, 0, 2, 3, 1))
    shares = write.op("Softmax", write.op("Mul", scores, write.constant(size**-0.5)), axis=-1)
    mixed = write.transpose(write.op("MatMul", shares, write.transpose(values, 0, 2, 1, 3)), 0, 2, 1, 3)
    attended = write.linear(f"{name}.attention.out_proj", write.reshape(mixed, 1, -1, hubert.hidden_size))
    hidden = _norm(write, hubert, f"{name}.layer_norm", write.op("Add", hidden, attended))
    inner = _gelu(write, write.linear(f"{name}.feed_forward.intermediate_dense", hidden))
    hidden = write.op("Add", hidden, write.linear(f"{name}.feed_forward.output_dense", inner))
    return _norm(write, hubert, f"{name}.final_layer_norm", hidden)


def _affine(write: GraphWriter, name: str) -> tuple[ir.Value, ir.Value]:
    return write.weight(f"{name}.weight"), write.weight(f"{name}.bias")


def _norm(write: GraphWriter, hubert: Hubert, name: str, value: ir.Value) -> ir.Value:
    return write.op("LayerNormalization", value, *_affine(write, name), axis=-1, epsilon=hubert.layer_norm_eps)


def _gelu(write: GraphWriter, value: ir.Value) -> ir.Value:
    share = write.op("Add", write.op("Erf", write.op("Div", value, write.constant(math.sqrt(2)))), write.constant(1))
    return write.op("Mul", write.op("Mul", value, share), write.constant(0.5))
