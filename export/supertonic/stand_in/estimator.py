"""The vector estimator, with guidance and the Euler step inside it as in the release."""

from typing import Any

import torch
from torch import Tensor, nn

from voxkiln.export.supertonic.stand_in.layers import Attention, ChannelNorm, ConvNeXt, Linear, StyleBlock
from voxkiln.runtime.engines.supertonic.layout import LONGEST

CHANNELS, TEXT, STYLE_TOKENS, TIME, HEAD = 144, 256, 50, 64, 64
GROUPS = 4


class Projection(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.net = nn.Conv1d(inputs, outputs, 1, bias=False)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        result: Tensor = self.net(x) * mask
        return result


class Sinusoid(nn.Module):
    def forward(self, time: Tensor) -> Tensor:
        angles = time.reshape(-1).unsqueeze(1) * 1000 * 10000 ** -torch.linspace(0, 1, TIME // 2)
        return torch.cat([angles.sin(), angles.cos()], dim=-1)


class Mish(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x * nn.functional.softplus(x).tanh()


class TimeEncoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.sinusoidal = Sinusoid()
        self.mlp = nn.Sequential(Linear(TIME, 4 * TIME), Mish(), Linear(4 * TIME, TIME))

    def forward(self, time: Tensor) -> Tensor:
        result: Tensor = self.mlp(self.sinusoidal(time)).unsqueeze(-1)
        return result


class TimeBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.linear = Linear(TIME, width)

    def forward(self, x: Tensor, time: Tensor, mask: Tensor) -> Tensor:
        result: Tensor = (x + self.linear(time.transpose(1, 2)).transpose(1, 2)) * mask
        return result


class TextAttention(Attention):
    def __init__(self, width: int) -> None:
        super().__init__(width, TEXT, max(2, width // HEAD), HEAD)
        self.theta = nn.Buffer(10 * 10000 ** -(torch.arange(HEAD // 2) / (HEAD // 2)).reshape(1, 1, -1))
        self.increments = nn.Buffer(torch.arange(LONGEST).reshape(1, -1, 1))

    def forward(self, x: Tensor, text: Tensor, mask: Tensor, text_mask: Tensor) -> Tensor:
        query = self._rotated(self.heads(self.W_query(x)), mask)
        key = self._rotated(self.heads(self.W_key(text)), text_mask)
        return self.attend(query, key, self.heads(self.W_value(text)), mask, text_mask)

    def _rotated(self, x: Tensor, mask: Tensor) -> Tensor:
        # Positions are shares of the valid length, which is why no fixed shape makes them constant.
        angles = self.increments[:, : mask.shape[1]].float() / mask.sum((1, 2)).reshape(-1, 1, 1) * self.theta
        sin, cos = angles.sin(), angles.cos()
        low, high = x[..., : HEAD // 2], x[..., HEAD // 2 :]
        return torch.cat([low * cos - high * sin, low * sin + high * cos], dim=-1)


class TextBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.attn = TextAttention(width)
        self.norm = ChannelNorm(width)

    def forward(self, x: Tensor, text: Tensor, mask: Tensor, text_mask: Tensor) -> Tensor:
        x = x * mask
        attended = self.attn(*(tensor.transpose(1, 2) for tensor in (x, text, mask, text_mask)))
        result: Tensor = self.norm(x + attended.transpose(1, 2)) * mask
        return result


class VectorField(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.proj_in = Projection(CHANNELS, width)
        self.time_encoder = TimeEncoder()
        self.main_blocks = nn.ModuleList()
        for _ in range(GROUPS):
            self.main_blocks.extend([ConvNeXt(width, (1, 2, 4, 8)), TimeBlock(width), ConvNeXt(width, (1,))])
            self.main_blocks.extend([TextBlock(width), ConvNeXt(width, (1,)), StyleBlock(width, TEXT)])
        self.last_convnext = ConvNeXt(width, (1, 1, 1, 1))
        self.proj_out = Projection(width, CHANNELS)

    def forward(
        self, x: Tensor, time: Tensor, text: Tensor, key: Tensor, value: Tensor, mask: Tensor, text_mask: Tensor
    ) -> Tensor:
        x, time = self.proj_in(x, mask), self.time_encoder(time)
        arguments = {
            ConvNeXt: (mask,),
            TimeBlock: (time, mask),
            TextBlock: (text, mask, text_mask),
            StyleBlock: (key, value, mask),
        }
        for block in self.main_blocks:
            x = block(x, *arguments[type(block)])
        result: Tensor = self.proj_out(self.last_convnext(x, mask), mask)
        return result


class BothBranches(nn.Module):
    """Doubles the batch. The second half gets learned constants in place of the text and the style."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.tts: Any = nn.ModuleDict({"ttl": nn.ModuleDict({"vector_field": VectorField(width)})})
        self.no_text = nn.Parameter(torch.randn(1, TEXT, 1))
        self.style_key, self.no_key, self.no_value = (
            nn.Parameter(torch.randn(1, STYLE_TOKENS, TEXT) / TEXT**0.5) for _ in range(3)
        )

    def forward(self, x: Tensor, time: Tensor, text: Tensor, style: Tensor, mask: Tensor, text_mask: Tensor) -> Tensor:
        x, time, mask, text_mask = (tensor.repeat(2, 1, 1) for tensor in (x, time, mask, text_mask))
        text = torch.cat([text, self.no_text.expand_as(text)])
        key = torch.cat([self.style_key.expand_as(style), self.no_key.expand_as(style)])
        value = torch.cat([style, self.no_value.expand_as(style)])
        result: Tensor = self.tts.ttl.vector_field(x, time, text, key, value, mask, text_mask)
        return result


class Estimator(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.vector_estimator = BothBranches(width)

    def forward(
        self, x: Tensor, text: Tensor, style: Tensor, mask: Tensor, text_mask: Tensor, step: Tensor, steps: Tensor
    ) -> Tensor:
        step, steps = step.reshape(-1, 1, 1), steps.reshape(-1, 1, 1)
        both = self.vector_estimator(x, step / steps, text, style, mask, text_mask)
        velocity = 4 * both[: x.shape[0]] - 3 * both[x.shape[0] :]
        result: Tensor = (x + steps.reciprocal() * velocity) * mask
        return result
