"""The prosody of a word or two, which recordings of whole sentences do not show.

A voice has a row of style for each length of input, and most stock voices' rows for short input are poor. Their mean
lets the energy of a last sound fade so slowly that the decoder fills it with a hiss, and "nine" is heard as "nines".
So the short rows take their durations and energy from the one stock voice that says such words cleanly, and only their
pitch from the speaker.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from random import Random

import torch
from torch import Tensor

from voxkiln.train.clone.descent import Problem, Values
from voxkiln.train.clone.losses import prosody_loss
from voxkiln.train.kokoro.model import Kokoro, whole_frames

# It speaks English, so a clone in another language keeps the rows of that language's own voices.
TEACHER = "af_heart"
NAME = "short prosody"
PHRASES, HELD_OUT, SYMBOLS = 24, 4, range(4, 21)
STEPS, RATE, PULL = 40, 0.1, 0.05
# Rows for up to the first number of symbols are replaced. From there to the second, they fade into the speaker's own.
FADE = (20, 45)


@dataclass(frozen=True)
class _Phrase:
    row: int
    context: Tensor
    durations: Tensor
    pitch: Tensor
    energy: Tensor


@dataclass(frozen=True)
class ShortRows:
    model: Kokoro
    # The teacher's styles, and the unit in which the fit moves them.
    teacher: Tensor
    spread: Tensor

    def problem(self, sentences: Sequence[str], median_hz: float, steps: int) -> Problem[_Phrase] | None:
        """The phrases are words and pairs of words from these sentences of symbols. None if there are too few."""
        vocabulary = self.model.config.vocab
        words = [word.strip(".,;:!?") for word in " ".join(sentences).split()]
        texts = [text for pair in pairwise(words) for text in (pair[0], " ".join(pair))]
        texts = [text for text in dict.fromkeys(texts) if len(text) in SYMBOLS and set(text) <= vocabulary.keys()]
        phrases = [self._said(f"{text}.") for text in texts[:: len(texts) // PHRASES + 1]]
        pitch = torch.cat([torch.zeros(1).to(self.spread), *(phrase.pitch for phrase in phrases)])
        if len(phrases) <= HELD_OUT or not pitch.any():
            return None
        phrases = [replace(each, pitch=each.pitch * median_hz / pitch[pitch > 0].median()) for each in phrases]
        start, fitted = {NAME: torch.zeros_like(self.spread)}, phrases[HELD_OUT:]
        draw = partial(Random.choice, seq=fitted)
        return Problem(NAME, start, {NAME: RATE}, min(steps, STEPS), draw, self._loss, phrases[:HELD_OUT])

    def blended_into(self, styles: Tensor, values: Values) -> Tensor:
        """Only the half of each style that steers the prosody changes."""
        share = ((FADE[1] - torch.arange(len(styles)).to(styles)) / (FADE[1] - FADE[0])).clamp(0, 1)[:, None]
        half, short = self.model.config.style_dim, self.teacher + self.spread * values[NAME]
        return torch.cat([styles[:, :half], styles.lerp(short, share)[:, half:]], dim=1)

    @torch.no_grad()
    def _said(self, symbols: str) -> _Phrase:
        ids = torch.tensor([0, *map(self.model.config.vocab.__getitem__, symbols), 0], device=self.model.device)
        row, context = len(symbols) - 1, self.model.context(ids)
        durations, pitch, energy = self.model.prosody(context, self.teacher[row])
        return _Phrase(row, context, whole_frames(durations), pitch * (pitch > 50), energy)

    def _loss(self, values: Values, phrase: _Phrase) -> Tensor:
        style = self.teacher[phrase.row] + self.spread * values[NAME]
        predicted = self.model.prosody(phrase.context, style, phrase.durations)
        loss = prosody_loss(predicted, (phrase.durations, phrase.pitch, phrase.energy), timed=slice(None))
        # The ending is what goes wrong, so the energy counts for more here than in a sentence.
        return loss + torch.nn.functional.l1_loss(predicted[2], phrase.energy) + PULL * values[NAME].square().mean()
