"""Kokoro's decoder, which the first half of a style steers: from aligned text, pitch and energy to samples.

It follows the published ONNX file, which has no noise in its excitation. Its output is as loud as a bundle's speech.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

from voxkiln.runtime.engines.kokoro.package import SAMPLE_RATE
from voxkiln.train.kokoro.config import GENERATOR, HARMONICS, SINE_AMPLITUDE, VOICED_ABOVE_HZ, Generator
from voxkiln.train.kokoro.layers import Layers


def decode_frames(layers: Layers, text: Tensor, pitch: Tensor, energy: Tensor, style: Tensor) -> Tensor:
    """The cheap first part. It takes a row of `text` for each frame, and gives a row for each value of the pitch."""
    contours = [
        layers.strided_conv(f"decoder.{name}_conv", contour[:, None], stride=2, padding=1).to(text.dtype)
        for name, contour in (("F0", pitch), ("N", energy))
    ]
    shortcut = layers.conv("decoder.asr_res.0", text)
    x = layers.residual_block("decoder.encode", torch.cat([text, *contours], dim=1), style)
    for index in range(4):
        x = layers.residual_block(f"decoder.decode.{index}", torch.cat([x, shortcut, *contours], dim=1), style)
    return x


def generate(layers: Layers, sizes: Generator, x: Tensor, excitation: Tensor, style: Tensor) -> Tensor:
    """The costly second part, which gives the samples."""
    blocks = sizes.resblock_dilation_sizes
    for stage, rate in enumerate(sizes.upsample_rates):
        x = layers.upsample(f"{GENERATOR}.ups.{stage}", functional.leaky_relu(x, 0.1), rate)
        if stage == 0:
            stride = sizes.upsample_rates[1]
            source = layers.strided_conv(f"{GENERATOR}.noise_convs.0", excitation, stride, (stride + 1) // 2)
        else:
            source = layers.conv(f"{GENERATOR}.noise_convs.1", excitation)
            x = torch.cat([x[1:2], x])
        x = x + layers.snake_block(f"{GENERATOR}.noise_res.{stage}", source.to(x.dtype), style, (1, 3, 5))
        first, *others = (
            layers.snake_block(f"{GENERATOR}.resblocks.{number}", x, style, dilations)
            for number, dilations in enumerate(blocks, start=stage * len(blocks))
        )
        x = sum(others, first) / len(blocks)
    log_magnitude, angle = layers.conv(f"{GENERATOR}.conv_post", functional.leaky_relu(x).float()).T.chunk(2)
    spectrum = torch.polar(log_magnitude.exp(), angle.sin())
    window = torch.hann_window(sizes.gen_istft_n_fft, device=x.device)
    return torch.istft(spectrum, len(window), sizes.gen_istft_hop_size, window=window)


@torch.no_grad()
def excitation_of(layers: Layers, sizes: Generator, pitch: Tensor) -> Tensor:
    """The magnitudes and then the phases of the short-time spectrum of a mix of the pitch's harmonics."""
    stretch = sizes.samples_per_pitch_value
    hertz = pitch * torch.arange(1, HARMONICS + 1, device=pitch.device)[:, None]
    phase = (hertz / SAMPLE_RATE % 1).cumsum(dim=1) * (2 * math.pi) * stretch
    sines = functional.interpolate(phase[None], scale_factor=stretch, mode="linear")[0].sin()
    sines *= SINE_AMPLITUDE * (pitch > VOICED_ABOVE_HZ).repeat_interleave(stretch)
    samples = layers.linear(f"{GENERATOR}.m_source.l_linear", sines.T).tanh()[:, 0]
    window = torch.hann_window(sizes.gen_istft_n_fft, device=pitch.device)
    spectrum = torch.stft(samples, len(window), sizes.gen_istft_hop_size, window=window, return_complex=True)
    return torch.cat([spectrum.abs(), spectrum.angle()]).T.contiguous()
