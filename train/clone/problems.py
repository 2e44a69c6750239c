"""What a clone fits, and on which examples: first the prosody, and then the timbre.

The prosody fit never runs the decoder. For the timbre the decoder is given the recording's own durations, pitch and
energy, so that its speech can be compared with the recording frame by frame, with no discriminator.
"""

import random
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from voxkiln.eval.side_by_side import side_by_side
from voxkiln.runtime.engines.kokoro.package import Weights
from voxkiln.runtime.errors import InputError
from voxkiln.train.clone.descent import Problem, Values
from voxkiln.train.clone.examples import Example
from voxkiln.train.clone.losses import TimbreLoss, prosody_loss
from voxkiln.train.clone.room import Room
from voxkiln.train.clone.spectra import FRAME
from voxkiln.train.kokoro.layers import DOWN, UP
from voxkiln.train.kokoro.model import Kokoro

# The two halves of the style. Each is an offset from the starting voice, in units of the stock voices' spread.
TIMBRE, PROSODY = "timbre", "prosody"
SYMBOLS = "text_encoder.embedding.weight"
# Learning rates, and the weights of the terms that keep each half of the style near the stock voices.
TIMBRE_RATE, NORM_RATE, SYMBOL_RATE, KERNEL_RATE, TIMBRE_PULL = 0.2, 8e-3, 1e-2, 1e-3, 0.005
PROSODY_RATE, PROSODY_PULL = 0.15, 0.05
# The rank of the change to each kernel of the decoder's first part.
RANK = 16
# A crop's length, and the context that the decoder's first part gets on either side of it, in frames.
CROP, CONTEXT = 64, 40
HELD_OUT_CROPS = 6
# The decoder is fitted on a mix of recorded and predicted energy. This is the predicted share.
PREDICTED_SHARE = 0.2
PROSODY_STEPS = 40
# A fit of the style alone takes this share of the steps.
STYLE_SHARE = 1 / 3


@dataclass(frozen=True)
class Crop:
    example: Example
    # In frames.
    first: int
    last: int


def _crop_at(example: Example, first: int) -> Crop:
    """The crop that starts at frame `first`, shifted if needed to lie within the clip."""
    first = max(0, min(first, example.frames - CROP))
    return Crop(example, first, min(example.frames, first + CROP))


class Fitting:
    """With `whole` false, only the style is fitted."""

    def __init__(
        self, model: Kokoro, styles: Tensor, spread: Tensor, room: Room, examples: Sequence[Example], *, whole: bool
    ) -> None:
        self._model, self._styles, self._spread, self._whole = model, styles, spread, whole
        self._loss = TimbreLoss(room, model.device)
        self.examples = [example for example in examples if not example.clip.held_out]
        self._held_out = [example for example in examples if example.clip.held_out]
        if not self._held_out:
            # No held-out clip matched its text, so the shortest training clip is held out instead.
            self._held_out = sorted(self.examples, key=lambda example: example.frames)[:1]
            self.examples = [example for example in self.examples if example is not self._held_out[0]]
        if not self.examples:
            raise InputError("A clone needs two clips whose texts fit, since one is held out. Record more sentences.")

    def prosody(self, steps: int) -> Problem[Example]:
        """Only the style is fitted, since fitting the predictors' own weights makes the speech less natural."""
        start, rates, steps = {PROSODY: self._zeros(PROSODY)}, {PROSODY: PROSODY_RATE}, min(steps, PROSODY_STEPS)
        return Problem("prosody", start, rates, steps, self._draw_example, self._prosody_loss, self._held_out)

    def lean_on(self, prosody: Values) -> None:
        """Move the examples' pitch and energy towards the predicted contours, which the voice is fed at synthesis."""

        @torch.no_grad()
        def leaning(example: Example) -> Example:
            _, pitch, energy = self._model.prosody(example.context, self._style(prosody, example), example.durations)
            pitch = torch.where((example.pitch > 0) | example.pauses, example.pitch, pitch)
            energy = torch.where(example.pauses, example.energy, example.energy.lerp(energy, PREDICTED_SHARE))
            return replace(example, pitch=pitch, energy=energy)

        self.examples, self._held_out = ([*side_by_side(leaning, each)] for each in (self.examples, self._held_out))

    def timbre(self, steps: int) -> Problem[Crop]:
        rates = {TIMBRE: TIMBRE_RATE}
        if self._whole:
            rates |= dict.fromkeys(self._norm_biases(), NORM_RATE) | {SYMBOLS: SYMBOL_RATE}
        start = {name: self._zeros(name) for name in rates}
        if self._whole:
            start |= (factors := self._low_rank_factors())
            rates |= dict.fromkeys(factors, KERNEL_RATE)
        crops = [
            _crop_at(example, first)
            for example in self._held_out
            for first in range(0, example.frames - CROP // 3, CROP)
        ]
        held_out = crops[:: (len(crops) - 1) // HELD_OUT_CROPS + 1]
        steps = steps if self._whole else max(1, round(STYLE_SHARE * steps))
        return Problem("timbre", start, rates, steps, self._draw_crop, self._timbre_loss, held_out)

    def result(self, values: Values) -> tuple[Tensor, Weights]:
        """The styles and the weight offsets. All style rows get one offset, so they still vary with sentence length."""
        styles = self._styles + self._style_offset(values)
        offsets = self._model.moved_by(values).layers.folded_offsets()
        return styles, {name: offset.cpu().contiguous().numpy() for name, offset in offsets.items()}

    def _norm_biases(self) -> list[str]:
        return [
            name for name in self._model.layers.weights if name.startswith("decoder.") and name.endswith(".fc.bias")
        ]

    def _zeros(self, name: str) -> Tensor:
        weights = self._model.layers.weights
        return torch.zeros_like(weights[name] if name in weights else self._spread[: self._model.config.style_dim])

    def _low_rank_factors(self) -> Values:
        """One factor of each pair is zero, so that the fit starts from the stock model."""
        factors = {}
        for name, kernel in self._model.layers.weights.items():
            if name.startswith(("decoder.encode.", "decoder.decode.")) and name.endswith(
                ("conv1.weight", "conv2.weight")
            ):
                layer, (outputs, inputs, _) = name.removesuffix(".weight"), kernel.shape
                random_values = torch.randn(
                    inputs, RANK, generator=torch.Generator().manual_seed(zlib.crc32(layer.encode()))
                )
                factors[layer + DOWN] = random_values.to(kernel) / inputs**0.5
                factors[layer + UP] = kernel.new_zeros(RANK, outputs)
        return factors

    def _style_offset(self, values: Values) -> Tensor:
        return self._spread * torch.cat([values.get(half, self._zeros(half)) for half in (TIMBRE, PROSODY)])

    def _style(self, values: Values, example: Example) -> Tensor:
        return self._styles[len(example.ids) - 3] + self._style_offset(values)

    def _draw_example(self, generator: random.Random) -> Example:
        return generator.choices(self.examples, [example.frames for example in self.examples])[0]

    def _draw_crop(self, generator: random.Random) -> Crop:
        example = self._draw_example(generator)
        # Drawn from past either end and moved back in, so that a sentence's first and last sounds get their share.
        return _crop_at(example, generator.randint(-CROP // 3, max(0, example.frames - 2 * CROP // 3)))

    def _prosody_loss(self, values: Values, example: Example) -> Tensor:
        predicted = self._model.moved_by(values).prosody(
            example.context, self._style(values, example), example.durations
        )
        loss = prosody_loss(predicted, (example.durations, example.pitch, example.energy))
        return loss + PROSODY_PULL * values[PROSODY].square().mean()

    def _timbre_loss(self, values: Values, crop: Crop) -> Tensor:
        model, example = self._model.moved_by(values), crop.example
        low, high = max(0, crop.first - CONTEXT), crop.last + CONTEXT
        heard, steps = slice(2 * low, 2 * high), slice(2 * crop.first, 2 * crop.last)
        spoken = model.decode(
            model.text_frames(example.ids, example.durations)[low:high],
            example.pitch[heard],
            example.energy[heard],
            self._style(values, example),
            only=slice(steps.start - heard.start, steps.stop - heard.start),
        )
        recorded = example.audio[FRAME * crop.first : FRAME * crop.last]
        loss = self._loss(spoken, recorded, example.pauses[steps], example.stock_treble[:, steps])
        return loss + TIMBRE_PULL * values[TIMBRE].square().mean()
