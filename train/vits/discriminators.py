"""One discriminator on the waveform and five on its periods."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

PERIODS = (2, 3, 5, 7, 11)
LEAK = 0.1
# On a CPU without AVX-512, matrix products are faster than convolutions of so narrow an image.
BY_PRODUCTS = torch.backends.cpu.get_cpu_capability() != "AVX512"
# Each layer's activations; the last is the score.
FeatureMaps = list[Tensor]


class _Discriminator(nn.Module):
    convs: nn.ModuleList
    conv_post: nn.Module

    def forward(self, audio: Tensor) -> FeatureMaps:
        """[batch, 1, samples] to maps of [batch, channels, steps]."""
        x, activations = audio, []
        for conv in self.convs:
            x = functional.leaky_relu(conv(x), LEAK)
            activations.append(x)
        return [*activations, self.conv_post(x)]


class ScaleDiscriminator(_Discriminator):
    def __init__(self, shrink: int) -> None:
        super().__init__()
        widths = [max(4, width // shrink) for width in (16, 64, 256, 1024, 1024)]
        grouped = (nn.Conv1d(inputs, outputs, 41, 4, 20, groups=inputs // 4) for inputs, outputs in pairwise(widths))
        first, last = nn.Conv1d(1, widths[0], 15, padding=7), nn.Conv1d(widths[-1], widths[-1], 5, padding=2)
        self.convs = nn.ModuleList([first, *grouped, last])
        self.conv_post = nn.Conv1d(widths[-1], 1, 3, padding=1)


class PeriodDiscriminator(_Discriminator):
    def __init__(self, period: int, shrink: int) -> None:
        super().__init__()
        self.period = period
        widths = [1, *(max(4, width // shrink) for width in (32, 128, 512, 1024, 1024))]
        self.convs = nn.ModuleList(
            nn.Conv2d(inputs, outputs, (5, 1), (stride, 1), (2, 0))
            for (inputs, outputs), stride in zip(pairwise(widths), (3, 3, 3, 3, 1), strict=True)
        )
        self.conv_post = nn.Conv2d(widths[-1], 1, (3, 1), padding=(1, 0))

    def forward(self, audio: Tensor) -> FeatureMaps:
        """[batch, 1, samples] to maps of [batch, channels, steps, period]."""
        padded = functional.pad(audio, (0, -audio.shape[2] % self.period), mode="reflect")
        folded = padded.reshape(len(audio), 1, -1, self.period)
        return self._feature_maps_by_products(folded) if audio.is_cpu and BY_PRODUCTS else super().forward(folded)

    def _feature_maps_by_products(self, folded: Tensor) -> FeatureMaps:
        """The same result as the convolutions give, computed with matrix products."""
        x, activations = folded.permute(0, 3, 2, 1), []
        for conv in (*self.convs, self.conv_post):
            assert isinstance(conv, nn.Conv2d)
            taps = conv.kernel_size[0]
            windows = functional.pad(x, (0, 0, taps // 2, taps // 2)).unfold(2, taps, conv.stride[0]).flatten(3)
            x = functional.linear(windows, conv.weight.flatten(1), conv.bias)
            x = x if conv is self.conv_post else functional.leaky_relu(x, LEAK)
            activations.append(x.permute(0, 3, 2, 1))
        return activations


class Discriminators(nn.Module):
    def __init__(self, shrink: int) -> None:
        super().__init__()
        periodic = (PeriodDiscriminator(period, shrink) for period in PERIODS)
        self.discriminators = nn.ModuleList([ScaleDiscriminator(shrink), *periodic])

    def forward(self, audio: Tensor) -> list[FeatureMaps]:
        """[batch, 1, samples] to each discriminator's maps."""
        return [discriminator(audio) for discriminator in self.discriminators]
