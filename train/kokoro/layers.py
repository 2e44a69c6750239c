"""Kokoro's layers. Every signal is [time, channels], which is the layout that CPUs convolve fastest."""

import copy
import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

# Offsets named LAYER.down and LAYER.up are the factors of a low-rank change to the middle tap of a layer's kernel.
DOWN, UP = ".down", ".up"


class _FrozenConvolution(torch.autograd.Function):
    """A convolution whose kernel is not fitted, so that its input need not be kept for the backward pass.

    The gradient of the input is a convolution too, with the kernel mirrored. That kernel is made only once.
    """

    @staticmethod
    def forward(
        context: Any, x: Tensor, kernel: Tensor, mirrored: Tensor, bias: Tensor | None, dilation: int
    ) -> Tensor:
        context.mirrored, context.dilation = mirrored, dilation
        return _convolve(x, kernel, bias, dilation)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        return _convolve(gradient.contiguous(), context.mirrored, None, context.dilation), None, None, None, None


class _Snake(torch.autograd.Function):
    """x + sin²(x), whose derivative is 1 + sin(2x). Autograd would take twice the passes over memory."""

    @staticmethod
    def forward(context: Any, x: Tensor) -> Tensor:
        context.save_for_backward(x)
        sine = x.sin()
        return torch.addcmul(x, sine, sine, out=sine)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        sine = (2 * context.saved_tensors[0]).sin_()
        return torch.addcmul(gradient, gradient, sine, out=sine)


def _as_image(x: Tensor) -> Tensor:
    return x[None, None].permute(0, 3, 1, 2)


def _as_signal(image: Tensor) -> Tensor:
    return image.permute(0, 2, 3, 1).flatten(0, 2)


def _convolve(x: Tensor, kernel: Tensor, bias: Tensor | None, dilation: int) -> Tensor:
    padding = dilation * (kernel.shape[3] // 2)
    return _as_signal(functional.conv2d(_as_image(x), kernel, bias, 1, (0, padding), (1, dilation)))


class Layers:
    """The weights, named as in the makers' checkpoint. A convolution computes in the type of its input."""

    def __init__(self, weights: Mapping[str, Tensor]) -> None:
        self.weights = weights
        self.offsets: Mapping[str, Tensor] = {}
        self._kernels: dict[tuple[str, torch.dtype], tuple[Tensor, Tensor]] = {}
        self._lstms: dict[str, nn.LSTM] = {}

    def moved_by(self, offsets: Mapping[str, Tensor]) -> Self:
        """The same layers, with each offset added to the weight of its name. A kernel takes `DOWN` and `UP`."""
        moved = copy.copy(self)
        moved.offsets = offsets
        return moved

    def folded_offsets(self) -> dict[str, Tensor]:
        """What to add to the weights to get these same layers with no offsets."""
        folded = {name: offset for name, offset in self.offsets.items() if name in self.weights}
        for layer in (name.removesuffix(DOWN) for name in self.offsets if name.endswith(DOWN)):
            kernel = folded[f"{layer}.weight"] = torch.zeros_like(self.weights[f"{layer}.weight"])
            kernel[:, :, kernel.shape[2] // 2] = (self.offsets[layer + DOWN] @ self.offsets[layer + UP]).T
        return folded

    def __getitem__(self, name: str) -> Tensor:
        return self.weights[name] + self.offsets[name] if name in self.offsets else self.weights[name]

    def linear(self, name: str, x: Tensor) -> Tensor:
        return functional.linear(x, self[f"{name}.weight"], self[f"{name}.bias"])

    def conv(self, name: str, x: Tensor, dilation: int = 1, input_divisor: Tensor | None = None) -> Tensor:
        """Keeps the length. `input_divisor` is folded into the cached kernel, so it must be the same at each call."""
        if (name, x.dtype) not in self._kernels:
            kernel = self.weights[f"{name}.weight"] / (1 if input_divisor is None else input_divisor[:, None])
            forward, mirrored = (
                each[:, :, None].to(x.dtype).contiguous(memory_format=torch.channels_last)
                for each in (kernel, kernel.transpose(0, 1).flip(2))
            )
            self._kernels[name, x.dtype] = forward, mirrored
        bias = self.weights[f"{name}.bias"].to(x.dtype) if f"{name}.bias" in self.weights else None
        result: Tensor = _FrozenConvolution.apply(x, *self._kernels[name, x.dtype], bias, dilation)  # type: ignore[no-untyped-call]
        if name + DOWN in self.offsets:
            assert input_divisor is None
            result = result + x @ self.offsets[name + DOWN].to(x.dtype) @ self.offsets[name + UP].to(x.dtype)
        return result

    def strided_conv(self, name: str, x: Tensor, stride: int, padding: int) -> Tensor:
        return functional.conv1d(x.T, self[f"{name}.weight"], self[f"{name}.bias"], stride, padding).T

    def upsample(self, name: str, x: Tensor, stride: int) -> Tensor:
        kernel, bias = self[f"{name}.weight"][:, :, None].to(x.dtype), self[f"{name}.bias"].to(x.dtype)
        padding = (kernel.shape[3] - stride) // 2
        return _as_signal(functional.conv_transpose2d(_as_image(x), kernel, bias, (1, stride), (0, padding)))

    def lstm(self, name: str, x: Tensor) -> Tensor:
        """One bidirectional layer."""
        if name not in self._lstms:
            # On the meta device, it draws no random numbers for weights that are replaced at once.
            hidden = self.weights[f"{name}.weight_hh_l0"].shape[1]
            layer = nn.LSTM(x.shape[1], hidden, bidirectional=True, device="meta")
            layer.load_state_dict({key: self.weights[f"{name}.{key}"] for key in layer.state_dict()}, assign=True)
            self._lstms[name] = layer.requires_grad_(False)
        states: Tensor = self._lstms[name](x)[0]
        return states

    def scale_and_shift(self, name: str, style: Tensor) -> tuple[Tensor, Tensor]:
        """The scale and the shift of an adaptive norm, computed from the style."""
        scale, shift = self.linear(f"{name}.fc", style).chunk(2)
        return 1 + scale, shift

    def residual_block(self, name: str, x: Tensor, style: Tensor) -> Tensor:
        """The block doubles the length if it has a `pool` layer."""
        y = functional.leaky_relu(_instance_norm(x, *self.scale_and_shift(f"{name}.norm1", style)), 0.2)
        if f"{name}.pool.weight" in self.weights:
            x, y = x.repeat_interleave(2, dim=0), self._doubled(f"{name}.pool", y)
        y = self.conv(f"{name}.conv1", y)
        y = functional.leaky_relu(_instance_norm(y, *self.scale_and_shift(f"{name}.norm2", style)), 0.2)
        y = self.conv(f"{name}.conv2", y)
        if f"{name}.conv1x1.weight" in self.weights:
            x = self.conv(f"{name}.conv1x1", x)
        return (x + y) / math.sqrt(2)

    def _doubled(self, name: str, x: Tensor) -> Tensor:
        """A depthwise transposed convolution of three taps and stride two. torch's own version of this is slow."""
        first, middle, last = self[f"{name}.weight"][:, 0].T.to(x.dtype)
        between = x * last + functional.pad(x[1:], (0, 0, 0, 1)) * first
        return torch.stack([x * middle, between], dim=1).flatten(0, 1) + self[f"{name}.bias"].to(x.dtype)

    def snake_block(self, name: str, x: Tensor, style: Tensor, dilations: Sequence[int]) -> Tensor:
        """Snake is y + sin²(αy) / α. Here the norm before it multiplies by α, and the kernel after it divides."""
        for index, first_dilation in enumerate(dilations):
            y = x
            for half, dilation in ((1, first_dilation), (2, 1)):
                alpha = self.weights[f"{name}.alpha{half}.{index}"].flatten()
                scale, shift = self.scale_and_shift(f"{name}.adain{half}.{index}", style)
                y = _Snake.apply(_instance_norm(y, scale * alpha, shift * alpha))  # type: ignore[no-untyped-call]
                y = self.conv(f"{name}.convs{half}.{index}", y, dilation, input_divisor=alpha)
            x = x + y
        return x


def _instance_norm(x: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    """With time as the batch, a batch norm is an instance norm, and torch has a fused kernel for it."""
    return functional.batch_norm(x.contiguous(), None, None, scale, shift, training=True)
