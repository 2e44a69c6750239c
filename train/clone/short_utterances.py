"""A word or two alone, which recordings of whole sentences do not show how to say.

A voice has a row of style for each length of input, and most stock voices' rows for short input are poor: "nine" ends
in a hiss, and is heard as "nines". A decoder that is fitted only on sentences also adds a murmur before such a word.
So a stock voice that says short phrases cleanly teaches both their prosody and their rise and fall in level.
Only the rows for short input are changed by that.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from random import Random

import torch
from torch import Tensor
from torch.nn import functional

from voxkiln.eval.side_by_side import side_by_side
from voxkiln.train.clone.descent import Problem, Values
from voxkiln.train.clone.losses import prosody_loss, steady_tones
from voxkiln.train.clone.spectra import SIZE, mel_bank, power
from voxkiln.train.kokoro.model import Kokoro, whole_frames

# It says the words of other languages badly, so there the starting voice teaches.
ENGLISH_TEACHER = "af_heart"
PROSODY, TIMBRE = "prosody of short phrases", "timbre of short phrases"
PHRASES, HELD_OUT, SYMBOLS = 16, 3, range(4, 15)
PROSODY_STEPS, PROSODY_RATE, TIMBRE_STEPS, TIMBRE_RATE, PULL = 40, 0.1, 20, 0.25, 0.05
# Rows for up to the first number of symbols are replaced. From there to the second, they fade into the speaker's own.
FADE = (20, 45)
# The bands are too broad to carry the teacher's timbre. The floor is a share of the phrase's highest power.
BANDS, FLOOR = 6, 1e-5


@dataclass(frozen=True)
class Phrase:
    """As the teacher says it, but at the speaker's pitch."""

    ids: Tensor
    context: Tensor
    durations: Tensor
    pitch: Tensor
    energy: Tensor
    envelope: Tensor


def _envelope(audio: Tensor) -> Tensor:
    """[bands, steps] of log power, relative to the highest."""
    bands = mel_bank(SIZE, BANDS, 60, 9000).to(audio) @ power(audio)
    return (bands / bands.detach().max() + FLOOR).log()


class ShortUtterances:
    def __init__(self, model: Kokoro, teacher: Tensor, spread: Tensor, sentences: Sequence[str], hertz: float) -> None:
        """The phrases are words and pairs of words from these sentences of symbols. `hertz` is the speaker's median."""
        self._model, self._teacher, self._spread = model, teacher, spread
        words = [word.strip(".,;:!?") for word in " ".join(sentences).split()]
        texts = dict.fromkeys(text for pair in pairwise(words) for text in (pair[0], " ".join(pair)))
        usable = [text for text in texts if len(text) in SYMBOLS and set(text) <= model.config.vocab.keys()]
        said = list(side_by_side(self._said, usable[:: len(usable) // PHRASES + 1])) if len(usable) > HELD_OUT else []
        voiced = [each.pitch[each.pitch > 50] for each in said]
        ratio = hertz / torch.cat(voiced).median() if any(map(len, voiced)) else 1
        # It is empty if the sentences have too few words.
        self.phrases = [replace(each, pitch=each.pitch * ratio) for each in said]

    def prosody(self, steps: int) -> Problem[Phrase]:
        return self._problem(PROSODY, PROSODY_RATE, min(steps, PROSODY_STEPS), self._prosody_loss)

    def timbre(self, steps: int, fitted: Kokoro, styles: Tensor) -> Problem[Phrase]:
        """`fitted` and `styles` are the speaker's. No weight changes, so whole sentences stay as they are."""
        return self._problem(TIMBRE, TIMBRE_RATE, min(steps, TIMBRE_STEPS), partial(self._timbre_loss, fitted, styles))

    def blended_into(self, styles: Tensor, values: Values) -> Tensor:
        share = ((FADE[1] - torch.arange(len(styles)).to(styles)) / (FADE[1] - FADE[0])).clamp(0, 1)[:, None]
        half = self._model.config.style_dim
        timbre, prosody = styles + self._spread * values[TIMBRE], self._teacher + self._spread * values[PROSODY]
        return styles.lerp(torch.cat([timbre[:, :half], prosody[:, half:]], dim=1), share)

    def _problem(self, name: str, rate: float, steps: int, loss: Callable[[Values, Phrase], Tensor]) -> Problem[Phrase]:
        start, draw = {name: torch.zeros_like(self._spread)}, partial(Random.choice, seq=self.phrases[HELD_OUT:])
        return Problem(name, start, {name: rate}, steps, draw, loss, self.phrases[:HELD_OUT])

    @torch.no_grad()
    def _said(self, symbols: str) -> Phrase:
        model = self._model
        ids = torch.tensor([0, *(model.config.vocab[symbol] for symbol in f"{symbols}."), 0], device=model.device)
        style, context = self._teacher[len(ids) - 3], model.context(ids)
        predicted, pitch, energy = model.prosody(context, style)
        durations = whole_frames(predicted)
        spoken = model.decode(model.text_frames(ids, durations), pitch, energy, style)
        return Phrase(ids, context, durations, pitch, energy, _envelope(spoken))

    def _prosody_loss(self, values: Values, phrase: Phrase) -> Tensor:
        style = self._teacher[len(phrase.ids) - 3] + self._spread * values[PROSODY]
        predicted = self._model.prosody(phrase.context, style, phrase.durations)
        taught = phrase.durations, phrase.pitch * (phrase.pitch > 50), phrase.energy
        # The ending is what goes wrong, so the energy counts for more here than in a sentence.
        loss = prosody_loss(predicted, taught, timed=slice(None)) + functional.l1_loss(predicted[2], phrase.energy)
        return loss + PULL * values[PROSODY].square().mean()

    def _timbre_loss(self, fitted: Kokoro, styles: Tensor, values: Values, phrase: Phrase) -> Tensor:
        style = styles[len(phrase.ids) - 3] + self._spread * values[TIMBRE]
        spoken = fitted.decode(fitted.text_frames(phrase.ids, phrase.durations), phrase.pitch, phrase.energy, style)
        gap, loudness = _envelope(spoken) - phrase.envelope, phrase.envelope.amax(dim=0).exp().sqrt() + 0.02
        # A band that is louder or softer all through the speech is the speaker's timbre, and is no fault.
        gap = gap - (gap * loudness).sum(dim=1, keepdim=True) / loudness.sum() * (loudness > 0.04)
        distance = (gap.abs().mean(dim=0) * loudness.sqrt()).sum() / loudness.sqrt().sum()
        return distance + steady_tones(power(spoken)) + PULL * values[TIMBRE].square().mean()
