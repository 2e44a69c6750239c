"""The graph's second half: from aligned text, pitch and energy to samples.

Where the makers' PyTorch code and the published ONNX file differ, this graph follows the ONNX file so that it can
replace that file. The differences are the gain, the sign of a phase of π, and an excitation without noise.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto
from onnx_ir import Value

from voxkiln.export.kokoro.layers import Layers
from voxkiln.runtime.engines.kokoro.package import SAMPLE_RATE
from voxkiln.train.kokoro.config import GENERATOR, HARMONICS, SINE_AMPLITUDE, VOICED_ABOVE_HZ, Config, Generator

TEXT_SHORTCUT_WIDTH = 64
# The kernel of the block that refines the excitation at each upsampling.
EXCITATION_KERNELS = (7, 11)


@dataclass(frozen=True)
class Styled:
    """Layers whose normalisation is steered by one half of the style vector."""

    layers: Layers
    style: Value
    style_width: int

    def scale_and_shift(self, name: str, channels: int) -> tuple[Value, Value]:
        b = self.layers
        both = b.reshape(b.linear(f"{name}.fc", self.style, self.style_width, 2 * channels), -1)
        scale = b.op("Add", b.slice(both, 0, 0, channels), b.constant(1))
        return scale, b.slice(both, 0, channels, 2 * channels)

    def instance_norm(self, name: str, x: Value, channels: int) -> Value:
        return self.layers.op("InstanceNormalization", x, *self.scale_and_shift(name, channels))

    def residual_block(self, name: str, x: Value, inputs: int, outputs: int, *, upsample: bool = False) -> Value:
        b = self.layers
        y = b.op("LeakyRelu", self.instance_norm(f"{name}.norm1", x, inputs), alpha=0.2)
        if upsample:
            x = b.stretch(x, 2)
            y = b.conv_transpose(
                f"{name}.pool", y, (inputs, 1, 3), inputs, strides=[2], pads=[1, 1], output_padding=[1]
            )
        y = b.conv(f"{name}.conv1", y, (outputs, inputs, 3))
        y = b.op("LeakyRelu", self.instance_norm(f"{name}.norm2", y, outputs), alpha=0.2)
        y = b.conv(f"{name}.conv2", y, (outputs, outputs, 3))
        if inputs != outputs:
            x = b.conv(f"{name}.conv1x1", x, (outputs, inputs, 1), bias=False)
        return b.op("Div", b.op("Add", y, x), b.constant(math.sqrt(2)))

    def snake_block(self, name: str, x: Value, channels: int, kernel: int, dilations: Sequence[int]) -> Value:
        b = self.layers
        for index, first_dilation in enumerate(dilations):
            y = x
            for half, dilation in ((1, first_dilation), (2, 1)):
                y = self.instance_norm(f"{name}.adain{half}.{index}", y, channels)
                alpha = b.weight(f"{name}.alpha{half}.{index}", 1, channels, 1)
                sine = b.op("Sin", b.op("Mul", y, alpha))
                y = b.op("Add", y, b.op("Mul", b.op("Mul", sine, sine), b.op("Reciprocal", alpha)))
                y = b.conv(f"{name}.convs{half}.{index}", y, (channels, channels, kernel), dilation=dilation)
            x = b.op("Add", x, y)
        return x


def decode(
    timbre: Styled, config: Config, text: Value, pitch: Value, energy: Value, spectrum: Value | None = None
) -> Value:
    """`spectrum` is the excitation's spectrum. It is given when another graph computes it."""
    b, width = timbre.layers, config.decoder_dim
    contours = [b.conv(f"decoder.{name}_conv", x, (1, 1, 3), stride=2) for name, x in (("F0", pitch), ("N", energy))]
    shortcut = b.conv("decoder.asr_res.0", text, (TEXT_SHORTCUT_WIDTH, config.hidden_dim, 1))
    x = timbre.residual_block("decoder.encode", b.op("Concat", text, *contours, axis=1), config.hidden_dim + 2, width)
    for index, outputs in enumerate((width, width, width, config.istftnet.upsample_initial_channel)):
        x = b.op("Concat", x, shortcut, *contours, axis=1)
        inputs = width + TEXT_SHORTCUT_WIDTH + 2
        x = timbre.residual_block(f"decoder.decode.{index}", x, inputs, outputs, upsample=index == 3)
    spectrum = spectrum or excitation_spectrum(b, config.istftnet, pitch)
    return _generate(timbre, config.istftnet, x, spectrum)


def excitation_spectrum(b: Layers, sizes: Generator, pitch: Value) -> Value:
    return _spectrum(b, sizes, _excitation(b, sizes, pitch))


def _generate(timbre: Styled, sizes: Generator, x: Value, spectrum: Value) -> Value:
    b, channels, rows = timbre.layers, sizes.upsample_initial_channel, sizes.gen_istft_n_fft + 2
    blocks = list(zip(sizes.resblock_kernel_sizes, sizes.resblock_dilation_sizes, strict=True))
    for stage, (rate, kernel) in enumerate(zip(sizes.upsample_rates, sizes.upsample_kernel_sizes, strict=True)):
        shape, channels = (channels, channels // 2, kernel), channels // 2
        x = b.op("LeakyRelu", x, alpha=0.1)
        x = b.conv_transpose(f"{GENERATOR}.ups.{stage}", x, shape, strides=[rate], pads=[(kernel - rate) // 2] * 2)
        name = f"{GENERATOR}.noise_convs.{stage}"
        if stage == 0:
            stride = sizes.upsample_rates[1]
            source = b.conv(name, spectrum, (channels, rows, 2 * stride), stride=stride, pad=(stride + 1) // 2)
        else:
            source = b.conv(name, spectrum, (channels, rows, 1))
            x = b.op("Pad", x, b.integers(0, 0, 1, 0, 0, 0), mode="reflect")
        name = f"{GENERATOR}.noise_res.{stage}"
        x = b.op("Add", x, timbre.snake_block(name, source, channels, EXCITATION_KERNELS[stage], (1, 3, 5)))
        branches = [
            timbre.snake_block(f"{GENERATOR}.resblocks.{number}", x, channels, *block)
            for number, block in enumerate(blocks, start=stage * len(blocks))
        ]
        x = b.scale(b.op("Sum", *branches), 1 / len(branches))
    x = b.conv(f"{GENERATOR}.conv_post", b.op("LeakyRelu", x, alpha=0.01), (rows, channels, 7))
    magnitude, phase = b.op("Exp", b.slice(x, 1, 0, rows // 2)), b.op("Sin", b.slice(x, 1, rows // 2, rows))
    return _overlap_add(b, sizes, magnitude, phase)


def _excitation(b: Layers, sizes: Generator, pitch: Value) -> Value:
    """A mix of the pitch's harmonics, as [1, samples, 1]."""
    stretch = sizes.samples_per_pitch_value
    hertz = b.op("Mul", pitch, b.constant(np.arange(1, HARMONICS + 1).reshape(1, -1, 1)))
    turns = b.op("Div", hertz, b.constant(SAMPLE_RATE))
    turns = b.op("CumSum", b.op("Sub", turns, b.op("Floor", turns)), b.constant(2, np.int64))
    phase = b.scale(b.scale(turns, 2 * math.pi), stretch)
    sines = b.op("Sin", b.op("Resize", phase, None, b.constant([1, 1, stretch]), mode="linear"))
    voiced = b.op("Cast", b.op("Greater", pitch, b.constant(VOICED_ABOVE_HZ)), to=TensorProto.FLOAT)
    sines = b.op("Mul", sines, b.stretch(b.scale(voiced, SINE_AMPLITUDE), stretch))
    mixed = b.linear(f"{GENERATOR}.m_source.l_linear", b.as_sequence(sines), HARMONICS, 1)
    return b.reshape(b.op("Tanh", mixed), 1, -1, 1)


def _spectrum(b: Layers, sizes: Generator, samples: Value) -> Value:
    """Rows of magnitudes, then rows of phases."""
    size = sizes.gen_istft_n_fft
    padded = b.op("Pad", samples, b.integers(0, size // 2, 0, 0, size // 2, 0), mode="reflect")
    step, length = b.constant(sizes.gen_istft_hop_size, np.int64), b.constant(size, np.int64)
    bins = b.op("Transpose", b.op("STFT", padded, step, b.constant(_hann(size)), length), perm=(0, 2, 1, 3))
    real, imaginary = (b.op("Gather", bins, b.constant(part, np.int64), axis=3) for part in (0, 1))
    magnitude = b.op("Sqrt", b.op("Add", b.op("Mul", real, real), b.op("Mul", imaginary, imaginary)))
    zero = b.constant(0)
    angle = b.op("Atan", b.op("Div", imaginary, real))
    half_turn = b.op("Where", b.op("Greater", imaginary, zero), b.constant(math.pi), b.constant(-math.pi))
    angle = b.op("Where", b.op("Less", real, zero), b.op("Add", angle, half_turn), angle)
    # An empty bin would be 0 / 0.
    return b.op("Concat", magnitude, b.op("Where", b.op("Greater", magnitude, zero), angle, zero), axis=1)


def _overlap_add(b: Layers, sizes: Generator, magnitude: Value, phase: Value) -> Value:
    size = sizes.gen_istft_n_fft
    one_bin_each = np.eye(size // 2 + 1)
    basis = np.fft.irfft(np.concatenate([one_bin_each, 1j * one_bin_each]), size) * _hann(size)
    parts = b.op("Concat", *(b.op("Mul", magnitude, b.op(kind, phase)) for kind in ("Cos", "Sin")), axis=1)
    strides, pads = [sizes.gen_istft_hop_size], [size // 2] * 2
    return b.op("ConvTranspose", parts, b.constant(basis[:, None]), strides=strides, pads=pads)


def _hann(size: int) -> NDArray[np.float64]:
    return np.hanning(size + 1)[:-1]
