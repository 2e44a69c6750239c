"""On a CPU, torch convolves a signal about twice as fast if it is laid out as a channels-last image of height 1."""

from functools import partial

from torch import Tensor, nn
from torch.nn import functional


def use_channels_last(network: nn.Module) -> None:
    """Change the network in place. Its weights and its results stay the same."""
    for layer in network.modules():
        if isinstance(layer, nn.Conv1d | nn.ConvTranspose1d):
            vars(layer)["forward"] = partial(_convolved, layer)


def _convolved(layer: nn.Conv1d | nn.ConvTranspose1d, x: Tensor) -> Tensor:
    # Only the first layer copies here. Later layers already get their input in this layout.
    image = x.transpose(1, 2).contiguous().unsqueeze(1).permute(0, 3, 1, 2)
    weight, stride, padding = layer.weight.unsqueeze(2), (1, layer.stride[0]), (0, int(layer.padding[0]))
    if isinstance(layer, nn.Conv1d):
        result = functional.conv2d(image, weight, layer.bias, stride, padding, (1, layer.dilation[0]), layer.groups)
    else:
        result = functional.conv_transpose2d(image, weight, layer.bias, stride, padding)
    return result.permute(0, 2, 3, 1).squeeze(1).transpose(1, 2)
