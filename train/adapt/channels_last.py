"""On a CPU, torch convolves signals in about half the time as images of height 1 with their channels last."""

from functools import partial

from torch import Tensor, nn
from torch.nn import functional


def use_channels_last(decoder: nn.Module) -> None:
    """In place. Its weights and its results stay as they are."""
    for layer in decoder.modules():
        if isinstance(layer, nn.Conv1d | nn.ConvTranspose1d):
            vars(layer)["forward"] = partial(_convolved, layer)


def _convolved(layer: nn.Conv1d | nn.ConvTranspose1d, x: Tensor) -> Tensor:
    # Views alone, once the first layer has made the copy.
    image = x.transpose(1, 2).contiguous().unsqueeze(1).permute(0, 3, 1, 2)
    weight, stride, padding = layer.weight.unsqueeze(2), (1, layer.stride[0]), (0, int(layer.padding[0]))
    if isinstance(layer, nn.Conv1d):
        result = functional.conv2d(image, weight, layer.bias, stride, padding, (1, layer.dilation[0]))
    else:
        result = functional.conv_transpose2d(image, weight, layer.bias, stride, padding)
    return result.permute(0, 2, 3, 1).squeeze(1).transpose(1, 2)
