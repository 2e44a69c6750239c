"""The whole of Kokoro, on one device."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from voxkiln.runtime.engines.kokoro.package import Weights
from voxkiln.train.kokoro import decoder, prosody, text
from voxkiln.train.kokoro.config import Config
from voxkiln.train.kokoro.layers import Layers


@dataclass(frozen=True)
class Kokoro:
    """A style is one row of a voice. Its first half steers the decoder, and its second the prosody."""

    config: Config
    layers: Layers
    device: torch.device
    # The type that the decoder computes in. Durations and pitch are always predicted in float32.
    dtype: torch.dtype

    @classmethod
    def of(cls, config: Config, weights: Weights, device: torch.device, dtype: torch.dtype = torch.float32) -> Self:
        tensors = {name: torch.tensor(values, device=device) for name, values in weights.items()}
        return cls(config, Layers(tensors), device, dtype)

    def moved_by(self, offsets: Mapping[str, Tensor]) -> Self:
        return replace(self, layers=self.layers.moved_by(offsets))

    def context(self, ids: Tensor) -> Tensor:
        """`ids` have a 0 at each end."""
        return text.context_of(self.layers, self.config, ids)

    def prosody(self, context: Tensor, style: Tensor, durations: Tensor | None = None) -> tuple[Tensor, Tensor, Tensor]:
        """The unrounded durations, the pitch and the energy. Pitch and energy follow `durations`, if given."""
        style = style[self.config.style_dim :]
        styled = prosody.styled_context(self.layers, self.config, context, style)
        predicted = prosody.predict_durations(self.layers, styled)
        durations = whole_frames(predicted) if durations is None else durations
        return predicted, *prosody.predict_contours(self.layers, styled, durations, style)

    def text_frames(self, ids: Tensor, durations: Tensor) -> Tensor:
        return text.encoding_of(self.layers, self.config, ids).repeat_interleave(durations, dim=0)

    def decode(self, frames: Tensor, pitch: Tensor, energy: Tensor, style: Tensor, only: slice = slice(None)) -> Tensor:
        """Samples for the pitch steps that `only` selects. The other steps are context for the decoder's first part."""
        style, sizes = style[: self.config.style_dim], self.config.istftnet
        x = decoder.decode_frames(self.layers, frames.to(self.dtype), pitch, energy, style)[only]
        return decoder.generate(self.layers, sizes, x, decoder.excitation_of(self.layers, sizes, pitch[only]), style)

    def speak(self, ids: Tensor, context: Tensor, style: Tensor) -> tuple[Tensor, Tensor]:
        """The samples, and each symbol's duration in frames."""
        predicted, pitch, energy = self.prosody(context, style)
        durations = whole_frames(predicted)
        return self.decode(self.text_frames(ids, durations), pitch, energy, style), durations


def whole_frames(durations: Tensor) -> Tensor:
    return durations.round().clamp(min=1).long()
