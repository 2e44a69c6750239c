"""Kokoro's predictors of duration, pitch and energy, which the second half of a style steers."""

import torch
from torch import Tensor
from torch.nn import functional

from voxkiln.train.kokoro.config import Config
from voxkiln.train.kokoro.layers import Layers


def styled_context(layers: Layers, config: Config, context: Tensor, style: Tensor) -> Tensor:
    """What all three predictors start from, with a row for each symbol."""
    x, style_rows = context, style.expand(len(context), -1)
    for index in range(config.n_layer):
        x = layers.lstm(f"predictor.text_encoder.lstms.{2 * index}", torch.cat([x, style_rows], dim=1))
        scale, shift = layers.scale_and_shift(f"predictor.text_encoder.lstms.{2 * index + 1}", style)
        x = functional.layer_norm(x, x.shape[1:], scale, shift)
    return torch.cat([x, style_rows], dim=1)


def predict_durations(layers: Layers, styled: Tensor) -> Tensor:
    """How many frames each symbol lasts, before rounding."""
    states = layers.lstm("predictor.lstm", styled)
    return layers.linear("predictor.duration_proj.linear_layer", states).sigmoid().sum(dim=1)


def predict_contours(layers: Layers, styled: Tensor, durations: Tensor, style: Tensor) -> tuple[Tensor, Tensor]:
    """The pitch in hertz and the energy, each with two values for a frame."""
    shared = layers.lstm("predictor.shared", styled.repeat_interleave(durations, dim=0))

    def contour(name: str) -> Tensor:
        x = shared
        for index in range(3):
            x = layers.residual_block(f"predictor.{name}.{index}", x, style)
        return layers.conv(f"predictor.{name}_proj", x)[:, 0]

    return contour("F0"), contour("N")
