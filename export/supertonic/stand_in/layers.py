"""Layers that the four graphs share. Attribute names and the order of operations decide the exported names."""

import torch
from torch import Tensor, nn
from torch.nn import functional

# The release divides attention scores by 16, whatever the size of a head.
SCORE_SCALE = 16.0


class Linear(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.linear = nn.Linear(inputs, outputs)

    def forward(self, x: Tensor) -> Tensor:
        result: Tensor = self.linear(x)
        return result


class ChannelNorm(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width, eps=1e-6)
        nn.init.normal_(self.norm.weight, 1, 0.1)
        nn.init.normal_(self.norm.bias, 0, 0.1)

    def forward(self, x: Tensor) -> Tensor:
        result: Tensor = self.norm(x.transpose(1, 2)).transpose(1, 2)
        return result


class EdgeConv(nn.Conv1d):
    def __init__(
        self, inputs: int, outputs: int, kernel: int, *, causal: bool, dilation: int = 1, groups: int = 1
    ) -> None:
        super().__init__(inputs, outputs, kernel, dilation=dilation, groups=groups)
        span = (kernel - 1) * dilation
        self.amounts = (span, 0) if causal else (span // 2, span // 2)

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(functional.pad(input, self.amounts, mode="replicate"))


class ConvNeXtBlock(nn.Module):
    def __init__(self, width: int, kernel: int, dilation: int, *, causal: bool = False) -> None:
        super().__init__()
        self.dwconv = EdgeConv(width, width, kernel, causal=causal, dilation=dilation, groups=width)
        self.norm = ChannelNorm(width)
        self.pwconv1 = nn.Conv1d(width, 4 * width, 1)
        self.act = nn.GELU()
        self.pwconv2 = nn.Conv1d(4 * width, width, 1)
        # Near 1, because a small gain would hide faults in the padding.
        self.gamma = nn.Parameter(1 + 0.1 * torch.randn(1, width, 1))

    def forward(self, x: Tensor, mask: Tensor | None = None) -> Tensor:
        x = _masked(x, mask)
        hidden = self.norm(_masked(self.dwconv(x), mask))
        return _masked(x + self.gamma * self.pwconv2(self.act(self.pwconv1(hidden))), mask)


class ConvNeXt(nn.Module):
    def __init__(self, width: int, dilations: tuple[int, ...]) -> None:
        super().__init__()
        self.convnext = nn.ModuleList(ConvNeXtBlock(width, 5, dilation) for dilation in dilations)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        for block in self.convnext:
            x = block(x, mask)
        return x


class Attention(nn.Module):
    """Heads lie on the first axis: [heads, batch, length, size]."""

    def __init__(self, width: int, context: int, heads: int, size: int) -> None:
        super().__init__()
        self.size = size
        self.W_query = Linear(width, heads * size)
        self.W_key = Linear(context, heads * size)
        self.W_value = Linear(context, heads * size)
        self.out_fc = Linear(heads * size, width)

    def heads(self, x: Tensor) -> Tensor:
        return torch.stack(x.split(self.size, dim=-1))

    def attend(self, query: Tensor, key: Tensor, value: Tensor, mask: Tensor, key_mask: Tensor | None) -> Tensor:
        scores = query @ key.transpose(2, 3) / SCORE_SCALE
        if key_mask is not None:
            scores = scores.masked_fill(key_mask.unsqueeze(0).transpose(2, 3) == 0, -torch.inf)
        weights = scores.softmax(-1).masked_fill(mask.unsqueeze(0) == 0, 0)
        result: Tensor = self.out_fc(torch.cat((weights @ value).split(1), dim=-1).squeeze(0)) * mask
        return result


class StyleAttention(Attention):
    def forward(self, x: Tensor, key: Tensor, value: Tensor, mask: Tensor) -> Tensor:
        query, key = self.heads(self.W_query(x)), self.heads(self.W_key(key)).tanh()
        return self.attend(query, key, self.heads(self.W_value(value)), mask, None)


class StyleBlock(nn.Module):
    def __init__(self, width: int, context: int) -> None:
        super().__init__()
        self.attention = StyleAttention(width, context, 2, width // 4)
        self.norm = ChannelNorm(width)

    def forward(self, x: Tensor, key: Tensor, value: Tensor, mask: Tensor) -> Tensor:
        x = x * mask
        attended = self.attention(x.transpose(1, 2), key, value, mask.transpose(1, 2))
        result: Tensor = self.norm(x + attended.transpose(1, 2)) * mask
        return result


def _masked(x: Tensor, mask: Tensor | None) -> Tensor:
    return x if mask is None else x * mask
