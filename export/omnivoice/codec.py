"""The Higgs Audio v2 codec as two fp32 graphs."""

import math

import numpy as np
import onnx_ir as ir

from voxkiln.export.omnivoice.architecture import Dac
from voxkiln.export.omnivoice.checkpoint import Checkpoint
from voxkiln.export.omnivoice.semantic import semantic_features
from voxkiln.export.omnivoice.writer import FLOAT, INT32, INT64, GraphWriter


def decoder_graph(checkpoint: Checkpoint) -> ir.Model:
    """The decoder as the makers define it. The rewrites in convert/ then adapt it to WebGPU."""
    write = GraphWriter("decoder", checkpoint.codec_weights)
    codebooks = checkpoint.config.num_audio_codebook
    codes = write.input("audio_codes", INT64, (1, codebooks, "frames"))
    latent = None
    for index in range(codebooks):
        entry = _entry(write, index, write.op("Gather", codes, write.constant(index, np.int64), axis=1))
        latent = entry if latent is None else write.op("Add", latent, entry)
    assert latent is not None
    value = write.conv("acoustic_decoder.conv1", write.transpose(write.linear("fc2", latent), 0, 2, 1))
    for index, stride in enumerate(checkpoint.codec_config.acoustic_model_config.upsampling_ratios):
        block = write.scope = f"acoustic_decoder.block.{index}"
        value = write.op(
            "ConvTranspose",
            _snake(write, f"{block}.snake1", value),
            write.weight(f"{block}.conv_t1.weight"),
            write.weight(f"{block}.conv_t1.bias"),
            strides=[stride],
            pads=[math.ceil(stride / 2)] * 2,
            output_padding=[stride % 2],
        )
        value = _residual_units(write, block, value)
    write.scope = "output"
    value = write.conv("acoustic_decoder.conv2", _snake(write, "acoustic_decoder.snake1", value))
    write.output("audio_values", value, (1, 1, "samples"))
    return write.model()


def encoder_graph(checkpoint: Checkpoint) -> ir.Model:
    """The input must be a whole number of frames."""
    config, codebooks = checkpoint.codec_config, checkpoint.config.num_audio_codebook
    write = GraphWriter("encoder", checkpoint.codec_weights)
    audio = write.input("input_values", FLOAT, (1, 1, "samples"))
    acoustic = _acoustic_features(write, config.acoustic_model_config, audio)
    semantic = semantic_features(write, config.semantic_model_config, audio)
    residual = write.linear("fc", write.transpose(write.op("Concat", acoustic, semantic, axis=1), 0, 2, 1))
    rows = []
    for index in range(codebooks):
        name = write.scope = f"quantizer.quantizers.{index}"
        table = write.weights[f"{name}.codebook.embed"]
        # The nearest entry e to x is the one with the largest 2 x·e - e·e.
        overlap = write.op("MatMul", write.linear(f"{name}.project_in", residual), write.constant(2 * table.T))
        nearness = write.op("Sub", overlap, write.constant(np.square(table).sum(axis=1)))
        rows.append(write.cast(write.op("ArgMax", nearness, dtype=INT64, axis=2, keepdims=0), INT32))
        if index < codebooks - 1:
            residual = write.op("Sub", residual, _entry(write, index, rows[-1]))
    # A shader may bind eight buffers. onnxruntime-web 1.25 would bind nine to join all the rows at once.
    groups = [write.op("Concat", *rows[start : start + 4], axis=0) for start in range(0, codebooks, 4)]
    codes = write.reshape(write.op("Concat", *groups, axis=0), 1, codebooks, -1)
    write.output("audio_codes", write.cast(codes, INT64), (1, codebooks, "frames"))
    return write.model()


def _acoustic_features(write: GraphWriter, dac: Dac, audio: ir.Value) -> ir.Value:
    value = write.conv("acoustic_encoder.conv1", audio)
    for index, stride in enumerate(dac.downsampling_ratios):
        block = write.scope = f"acoustic_encoder.block.{index}"
        value = _snake(write, f"{block}.snake1", _residual_units(write, block, value))
        value = write.conv(f"{block}.conv1", value, stride=stride, pad=math.ceil(stride / 2))
    return write.conv("acoustic_encoder.conv2", _snake(write, "acoustic_encoder.snake1", value))


def _entry(write: GraphWriter, codebook: int, codes: ir.Value) -> ir.Value:
    name = f"quantizer.quantizers.{codebook}"
    return write.linear(f"{name}.project_out", write.op("Gather", write.weight(f"{name}.codebook.embed"), codes))


def _snake(write: GraphWriter, name: str, value: ir.Value) -> ir.Value:
    """x + sin²(αx) / α."""
    alpha = write.weights[f"{name}.alpha"]
    sine = write.op("Sin", write.op("Mul", value, write.constant(alpha)))
    return write.op("Add", value, write.op("Mul", write.op("Mul", sine, sine), write.constant(1 / (alpha + 1e-9))))


def _residual_units(write: GraphWriter, block: str, value: ir.Value) -> ir.Value:
    for number, dilation in enumerate((1, 3, 9), start=1):
        unit = f"{block}.res_unit{number}"
        branch = write.conv(f"{unit}.conv1", _snake(write, f"{unit}.snake1", value), dilation=dilation)
        value = write.op("Add", value, write.conv(f"{unit}.conv2", _snake(write, f"{unit}.snake2", branch)))
    return value
