"""Kokoro as an ONNX graph, written from its config alone, so that any source of weights can fill it."""

import math

import numpy as np
from onnx import ModelProto, TensorProto
from onnx_ir import DataType, Value, tensor, to_proto

from voxkiln.convert.graphs import share_small_constants
from voxkiln.export.kokoro.decoder import Styled, decode, excitation_spectrum
from voxkiln.export.kokoro.layers import Layers
from voxkiln.runtime.engines.kokoro.package import STYLE_WIDTH, Shapes, Weights
from voxkiln.runtime.verification.durations import DURATIONS, PREDICTED
from voxkiln.train.kokoro.config import Config

_LAYER = "bert.encoder.albert_layer_groups.0.albert_layers.0"


def weight_shapes(config: Config) -> Shapes:
    """Every tensor that synthesis uses, with weight norm folded."""
    return _network(config, forcible=False).shapes


def weightless_model(config: Config) -> ModelProto:
    """A model that takes its weights, and optionally `durations`, as inputs. It also outputs predicted durations."""
    network = _network(config, forcible=True)
    network.graph.inputs.extend(network.weights.values())
    return _finished(network)


def float_model(config: Config, weights: Weights) -> ModelProto:
    """A standalone model with the inputs and the output of the published ONNX file."""
    return _filled(_network(config, forcible=False), weights)


def split_models(config: Config, weights: Weights) -> tuple[ModelProto, ModelProto]:
    """Two graphs: the front, which holds what an accelerator cannot run or must not round, and the decoder."""
    front, decoder, style = Layers(), Layers(), config.style_dim
    timbre, text, pitch, energy, _ = _front(front, config, forcible=False)
    parts: dict[str, tuple[Value, list[int | str]]] = {
        "timbre": (timbre.style, [1, style]),
        "text": (text, [1, config.hidden_dim, "frames"]),
        "pitch": (pitch, [1, 1, "half_frames"]),
        "energy": (energy, [1, 1, "half_frames"]),
        "excitation": (
            excitation_spectrum(front, config.istftnet, pitch),
            [1, config.istftnet.gen_istft_n_fft + 2, "steps"],
        ),
    }
    for name, (value, shape) in parts.items():
        front.output(name, value, shape, DataType.FLOAT)
    given, *signals = (decoder.input(name, DataType.FLOAT, shape) for name, (_, shape) in parts.items())
    _add_waveform_output(decoder, decode(Styled(decoder, given, style), config, *signals))
    return _filled(front, weights), _filled(decoder, weights)


def _filled(network: Layers, weights: Weights) -> ModelProto:
    for name, value in network.weights.items():
        value.const_value = tensor(weights[name], name=name)
        network.graph.register_initializer(value)
    return _finished(network)


def _finished(network: Layers) -> ModelProto:
    share_small_constants(model := network.model())
    return to_proto(model)


def _network(config: Config, *, forcible: bool) -> Layers:
    b = Layers()
    timbre, text, pitch, energy, predicted = _front(b, config, forcible=forcible)
    _add_waveform_output(b, decode(timbre, config, text, pitch, energy))
    if forcible:
        b.output(PREDICTED, predicted, ["sequence_length"], DataType.INT64)
    return b


def _add_waveform_output(b: Layers, samples: Value) -> None:
    b.output("waveform", b.reshape(samples, 1, -1), [1, "num_samples"], DataType.FLOAT)


def _front(b: Layers, config: Config, *, forcible: bool) -> tuple[Styled, Value, Value, Value, Value]:
    """Returns the timbre, then the text, pitch and energy of each frame, and then the predicted durations."""
    width, style = config.hidden_dim, config.style_dim
    ids = b.reshape(b.input("input_ids", DataType.INT64, [1, "sequence_length"]), -1)
    styles, speed = b.input("style", DataType.FLOAT, [1, STYLE_WIDTH]), b.input("speed", DataType.FLOAT, [1])
    timbre, prosody = (Styled(b, b.slice(styles, 1, start, start + style), style) for start in (0, style))
    length = b.op("Shape", ids)

    context = b.linear("bert_encoder", _albert(b, config, ids, length), config.plbert.hidden_size, width)
    context = _duration_encoder(prosody, config, context, length)
    durations = predicted = _durations(b, config, context, speed)
    predicted.name = PREDICTED
    if forcible:
        # An input that has an initialiser is optional.
        forced = b.input(DURATIONS, DataType.INT64, ["forced_length"])
        forced.const_value = tensor(np.zeros(0, np.int64), name=DURATIONS)
        b.graph.register_initializer(forced)
        durations = b.op("Slice", b.op("Concat", forced, predicted, axis=0), b.integers(0), length)
    symbol_of_frame = _alignment(b, durations)

    shared = b.as_signal(b.lstm("predictor.shared", b.op("Gather", context, symbol_of_frame), width + style, width))
    pitch, energy = (_contour(prosody, f"predictor.{name}", shared, width) for name in ("F0", "N"))
    text = b.as_signal(b.op("Gather", _text_encoder(b, config, ids), symbol_of_frame))
    return timbre, text, pitch, energy, predicted


def _albert(b: Layers, config: Config, ids: Value, length: Value) -> Value:
    sizes = config.plbert
    narrow, width, heads = sizes.embedding_size, sizes.hidden_size, sizes.num_attention_heads

    def table(name: str, rows: int) -> Value:
        return b.weight(f"bert.embeddings.{name}_embeddings.weight", rows, narrow)

    def normalised(name: str, x: Value, size: int) -> Value:
        return b.layer_norm(x, b.weight(f"{name}.weight", size), b.weight(f"{name}.bias", size), 1e-12)

    def by_head(name: str, x: Value, *order: int) -> Value:
        projected = b.linear(f"{_LAYER}.attention.{name}", x, width, width)
        return b.op("Transpose", b.reshape(projected, -1, heads, width // heads), perm=order)

    x = b.op("Add", b.op("Gather", table("word", config.n_token), ids), b.slice(table("token_type", 2), 0, 0, 1))
    x = b.op("Add", x, b.op("Slice", table("position", sizes.max_position_embeddings), b.integers(0), length))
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


def _duration_encoder(prosody: Styled, config: Config, x: Value, length: Value) -> Value:
    b, width = prosody.layers, config.hidden_dim
    style_per_symbol = b.op("Expand", prosody.style, b.op("Concat", length, b.integers(config.style_dim), axis=0))
    for layer in range(config.n_layer):
        x = b.op("Concat", x, style_per_symbol, axis=1)
        x = b.lstm(f"predictor.text_encoder.lstms.{2 * layer}", x, width + config.style_dim, width)
        x = b.layer_norm(x, *prosody.scale_and_shift(f"predictor.text_encoder.lstms.{2 * layer + 1}", width))
    return b.op("Concat", x, style_per_symbol, axis=1)


def _durations(b: Layers, config: Config, context: Value, speed: Value) -> Value:
    x = b.lstm("predictor.lstm", context, config.hidden_dim + config.style_dim, config.hidden_dim)
    x = b.op("Sigmoid", b.linear("predictor.duration_proj.linear_layer", x, config.hidden_dim, config.max_dur))
    frames = b.op("Round", b.op("Div", b.op("ReduceSum", x, b.integers(1), keepdims=0), speed))
    return b.op("Cast", b.op("Max", frames, b.constant(1)), to=TensorProto.INT64)


def _alignment(b: Layers, durations: Value) -> Value:
    """For each frame, how many symbols have ended before it."""
    zero, one = b.constant(0, np.int64), b.constant(1, np.int64)
    frames = b.op("Range", zero, b.op("ReduceSum", durations, keepdims=0), one)
    ended = b.op("GreaterOrEqual", b.reshape(frames, -1, 1), b.op("CumSum", durations, zero))
    return b.op("ReduceSum", b.op("Cast", ended, to=TensorProto.INT64), b.integers(1), keepdims=0)


def _contour(prosody: Styled, name: str, x: Value, width: int) -> Value:
    """Pitch or energy, two values to a frame."""
    x = prosody.residual_block(f"{name}.0", x, width, width)
    x = prosody.residual_block(f"{name}.1", x, width, width // 2, upsample=True)
    x = prosody.residual_block(f"{name}.2", x, width // 2, width // 2)
    return prosody.layers.conv(f"{name}_proj", x, (1, width // 2, 1))


def _text_encoder(b: Layers, config: Config, ids: Value) -> Value:
    width = config.hidden_dim
    x = b.op("Gather", b.weight("text_encoder.embedding.weight", config.n_token, width), ids)
    for layer in range(config.n_layer):
        name = f"text_encoder.cnn.{layer}"
        x = b.as_sequence(b.conv(f"{name}.0", b.as_signal(x), (width, width, config.text_encoder_kernel_size)))
        x = b.layer_norm(x, b.weight(f"{name}.1.gamma", width), b.weight(f"{name}.1.beta", width))
        x = b.op("LeakyRelu", x, alpha=0.2)
    return b.lstm("text_encoder.lstm", x, width, width)
