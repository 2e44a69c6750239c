"""Building blocks. Tensors are [batch, channels, time], and masks are [batch, 1, time]."""

import torch
from torch import Tensor, nn
from torch.nn import functional


def length_mask(lengths: Tensor, size: int | Tensor) -> Tensor:
    """[batch] to [batch, 1, size]."""
    return (torch.arange(size, device=lengths.device) < lengths[:, None, None]).float()  # type: ignore[arg-type]


def same_conv(inputs: int, outputs: int, kernel: int = 1, dilation: int = 1, groups: int = 1) -> nn.Conv1d:
    return nn.Conv1d(inputs, outputs, kernel, padding=dilation * (kernel // 2), dilation=dilation, groups=groups)


def zeroed(conv: nn.Conv1d) -> nn.Conv1d:
    for parameter in conv.parameters():
        nn.init.zeros_(parameter)
    return conv


class ChannelNorm(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.channels = channels
        self.gamma = nn.Parameter(torch.ones(channels))
        self.beta = nn.Parameter(torch.zeros(channels))

    def forward(self, x: Tensor) -> Tensor:
        return functional.layer_norm(x.transpose(1, 2), (self.channels,), self.gamma, self.beta).transpose(1, 2)


class GatedStack(nn.Module):
    """WaveNet layers without dilation. The output is the sum of their skip paths."""

    def __init__(self, channels: int, layers: int, condition_channels: int) -> None:
        super().__init__()
        self.channels = channels
        self.in_layers = nn.ModuleList(same_conv(channels, 2 * channels, 5) for _ in range(layers))
        widths = [2 * channels] * (layers - 1) + [channels]
        self.res_skip_layers = nn.ModuleList(same_conv(channels, width) for width in widths)
        if condition_channels:
            self.cond_layer = same_conv(condition_channels, 2 * channels * layers)

    def forward(self, x: Tensor, mask: Tensor, speaker: Tensor | None) -> Tensor:
        width = self.channels
        conditions = None if speaker is None else self.cond_layer(speaker).split(2 * width, dim=1)
        skips = []
        for index, (widen, mix) in enumerate(zip(self.in_layers, self.res_skip_layers, strict=True)):
            signal, gate = (widen(x) if conditions is None else widen(x) + conditions[index]).split(width, dim=1)
            mixed = mix(torch.tanh(signal) * torch.sigmoid(gate))
            if index < len(self.in_layers) - 1:
                residual, mixed = mixed.split(width, dim=1)
                x = (x + residual) * mask
            skips.append(mixed)
        total: Tensor = sum(skips[1:], skips[0])
        return total * mask


class SeparableStack(nn.Module):
    """Three residual depthwise-separable convolutions, dilated 1, 3 and 9."""

    def __init__(self, channels: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.convs_sep = nn.ModuleList(same_conv(channels, channels, 3, 3**i, groups=channels) for i in range(3))
        self.convs_1x1 = nn.ModuleList(same_conv(channels, channels) for _ in range(3))
        self.norms_1 = nn.ModuleList(ChannelNorm(channels) for _ in range(3))
        self.norms_2 = nn.ModuleList(ChannelNorm(channels) for _ in range(3))
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        for spread, first, mix, second in zip(self.convs_sep, self.norms_1, self.convs_1x1, self.norms_2, strict=True):
            y = functional.gelu(first(spread(x * mask)))
            x = x + self.dropout(functional.gelu(second(mix(y))))
        return x * mask
