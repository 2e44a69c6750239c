"""Kokoro as an ONNX graph, written from its config alone, so that any source of weights can fill it."""

import math

import numpy as np
from onnx import ModelProto, TensorProto, helper, numpy_helper

from voxkiln.export.kokoro.builder import Builder
from voxkiln.export.kokoro.config import Config
from voxkiln.export.kokoro.decoder import Styled, decode
from voxkiln.runtime.engines.kokoro.package import STYLE_WIDTH, Shapes, Weights
from voxkiln.runtime.reduced import DURATIONS, PREDICTED

OPSET, IR_VERSION = 20, 9
_LAYER = "bert.encoder.albert_layer_groups.0.albert_layers.0"


def weight_shapes(config: Config) -> Shapes:
    """Every tensor that synthesis uses, with weight norm folded."""
    return _network(config, forcible=False).shapes


def weightless_model(config: Config) -> ModelProto:
    """Takes the weights as inputs, and optionally `durations`. Also gives the durations that it predicted."""
    network = _network(config, forcible=True)
    model = _model(network)
    graph = model.graph
    # An input that has an initialiser is optional.
    graph.input.append(helper.make_tensor_value_info(DURATIONS, TensorProto.INT64, ["forced_length"]))
    graph.initializer.append(numpy_helper.from_array(np.zeros(0, np.int64), DURATIONS))
    graph.input.extend(helper.make_tensor_value_info(n, TensorProto.FLOAT, s) for n, s in network.shapes.items())
    graph.output.append(helper.make_tensor_value_info(PREDICTED, TensorProto.INT64, ["sequence_length"]))
    return model


def float_model(config: Config, weights: Weights) -> ModelProto:
    """A standalone model with the inputs and the output of the published ONNX file."""
    network = _network(config, forcible=False)
    model = _model(network)
    model.graph.initializer.extend(numpy_helper.from_array(weights[name], name) for name in network.shapes)
    return model


def _model(network: Builder) -> ModelProto:
    inputs = [
        helper.make_tensor_value_info("input_ids", TensorProto.INT64, [1, "sequence_length"]),
        helper.make_tensor_value_info("style", TensorProto.FLOAT, [1, STYLE_WIDTH]),
        helper.make_tensor_value_info("speed", TensorProto.FLOAT, [1]),
    ]
    output = helper.make_tensor_value_info("waveform", TensorProto.FLOAT, [1, "num_samples"])
    graph = helper.make_graph(network.nodes, "kokoro", inputs, [output], list(network.constants.values()))
    opsets = [helper.make_opsetid("", OPSET)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION, producer_name="voxkiln")


def _network(config: Config, *, forcible: bool) -> Builder:
    b = Builder()
    width, style = config.hidden_dim, config.style_dim
    timbre = Styled(b, b.slice("style", 0, style, axis=1), style)
    prosody = Styled(b, b.slice("style", style, 2 * style, axis=1), style)
    ids = b.reshape("input_ids", -1)
    length = b.op("Shape", ids)

    context = b.linear("bert_encoder", _albert(b, config, ids, length), config.plbert.hidden_size, width)
    context = _duration_encoder(prosody, config, context, length)
    durations = _durations(b, config, context)
    if forcible:
        durations = b.op("Slice", b.op("Concat", DURATIONS, durations, axis=0), b.ints(0), length)
    symbol_of_frame = _alignment(b, durations)

    shared = b.as_signal(b.lstm("predictor.shared", b.op("Gather", context, symbol_of_frame), width + style, width))
    pitch, energy = (_contour(prosody, f"predictor.{name}", shared, width) for name in ("F0", "N"))
    text = b.as_signal(b.op("Gather", _text_encoder(b, config, ids), symbol_of_frame))
    b.op("Reshape", decode(timbre, config, text, pitch, energy), b.ints(1, -1), output="waveform")
    return b


def _albert(b: Builder, config: Config, ids: str, length: str) -> str:
    sizes = config.plbert
    narrow, width, heads = sizes.embedding_size, sizes.hidden_size, sizes.num_attention_heads

    def table(name: str, rows: int) -> str:
        return b.weight(f"bert.embeddings.{name}_embeddings.weight", rows, narrow)

    def normalised(name: str, x: str, size: int) -> str:
        return b.layer_norm(x, b.weight(f"{name}.weight", size), b.weight(f"{name}.bias", size), 1e-12)

    def by_head(name: str, x: str, *order: int) -> str:
        projected = b.linear(f"{_LAYER}.attention.{name}", x, width, width)
        return b.op("Transpose", b.reshape(projected, -1, heads, width // heads), perm=order)

    x = b.op("Add", b.op("Gather", table("word", config.n_token), ids), b.slice(table("token_type", 2), 0, 1, axis=0))
    x = b.op("Add", x, b.op("Slice", table("position", sizes.max_position_embeddings), b.ints(0), length))
    x = normalised("bert.embeddings.LayerNorm", x, narrow)
    x = b.linear("bert.encoder.embedding_hidden_mapping_in", x, narrow, width)
    # ALBERT applies one layer over and over.
    for _ in range(sizes.num_hidden_layers):
        scores = b.op("MatMul", by_head("query", x, 1, 0, 2), by_head("key", x, 1, 2, 0))
        attention = b.op("Softmax", b.scale(scores, 1 / math.sqrt(width // heads)))
        mixed = b.op("Transpose", b.op("MatMul", attention, by_head("value", x, 1, 0, 2)), perm=(1, 0, 2))
        mixed = b.linear(f"{_LAYER}.attention.dense", b.reshape(mixed, -1, width), width, width)
        x = normalised(f"{_LAYER}.attention.LayerNorm", b.op("Add", x, mixed), width)
        inner = b.op("Gelu", b.linear(f"{_LAYER}.ffn", x, width, sizes.intermediate_size), approximate="tanh")
        inner = b.linear(f"{_LAYER}.ffn_output", inner, sizes.intermediate_size, width)
        x = normalised(f"{_LAYER}.full_layer_layer_norm", b.op("Add", x, inner), width)
    return x


def _duration_encoder(prosody: Styled, config: Config, x: str, length: str) -> str:
    b, width = prosody.builder, config.hidden_dim
    style_per_symbol = b.op("Expand", prosody.style, b.op("Concat", length, b.ints(config.style_dim), axis=0))
    for layer in range(config.n_layer):
        x = b.op("Concat", x, style_per_symbol, axis=1)
        x = b.lstm(f"predictor.text_encoder.lstms.{2 * layer}", x, width + config.style_dim, width)
        x = b.layer_norm(x, *prosody.scale_and_shift(f"predictor.text_encoder.lstms.{2 * layer + 1}", width))
    return b.op("Concat", x, style_per_symbol, axis=1)


def _durations(b: Builder, config: Config, context: str) -> str:
    x = b.lstm("predictor.lstm", context, config.hidden_dim + config.style_dim, config.hidden_dim)
    x = b.op("Sigmoid", b.linear("predictor.duration_proj.linear_layer", x, config.hidden_dim, config.max_dur))
    frames = b.op("Round", b.op("Div", b.op("ReduceSum", x, b.ints(1), keepdims=0), "speed"))
    return b.op("Cast", b.op("Max", frames, b.constant(1)), to=TensorProto.INT64, output=PREDICTED)


def _alignment(b: Builder, durations: str) -> str:
    """For each frame, how many symbols have ended before it."""
    zero, one = b.constant(0, np.int64), b.constant(1, np.int64)
    frames = b.op("Range", zero, b.op("ReduceSum", durations, keepdims=0), one)
    ended = b.op("GreaterOrEqual", b.reshape(frames, -1, 1), b.op("CumSum", durations, zero))
    return b.op("ReduceSum", b.op("Cast", ended, to=TensorProto.INT64), b.ints(1), keepdims=0)


def _contour(prosody: Styled, name: str, x: str, width: int) -> str:
    """Pitch or energy, two values to a frame."""
    x = prosody.residual_block(f"{name}.0", x, width, width)
    x = prosody.residual_block(f"{name}.1", x, width, width // 2, upsample=True)
    x = prosody.residual_block(f"{name}.2", x, width // 2, width // 2)
    return prosody.builder.conv(f"{name}_proj", x, (1, width // 2, 1))


def _text_encoder(b: Builder, config: Config, ids: str) -> str:
    width = config.hidden_dim
    x = b.op("Gather", b.weight("text_encoder.embedding.weight", config.n_token, width), ids)
    for layer in range(config.n_layer):
        name = f"text_encoder.cnn.{layer}"
        x = b.as_sequence(b.conv(f"{name}.0", b.as_signal(x), (width, width, config.text_encoder_kernel_size)))
        x = b.layer_norm(x, b.weight(f"{name}.1.gamma", width), b.weight(f"{name}.1.beta", width))
        x = b.op("LeakyRelu", x, alpha=0.2)
    return b.lstm("text_encoder.lstm", x, width, width)
