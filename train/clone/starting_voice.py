"""The mix of stock voices that a fit starts from, and the unit in which it moves away from them."""

from collections.abc import Mapping

import numpy as np
import torch

from voxkiln.eval.scorers.speaker import SpeakerEncoder
from voxkiln.runtime import Speech
from voxkiln.runtime.engines.kokoro.package import SAMPLE_RATE, Styles
from voxkiln.runtime.engines.kokoro.pieces import symbol_ids
from voxkiln.train.clone.examples import Recordings
from voxkiln.train.clone.result import Sex, voice_prefix
from voxkiln.train.kokoro.model import Kokoro

# Both men and women speak at a median pitch between these two.
MALE_BELOW_HZ, FEMALE_FROM_HZ = 140, 190
# How many recordings the two starting voices are compared with, and how many symbols each voice says.
CLIPS_HEARD, SYMBOLS_SAID = 4, 80
# The row of a voice that a sentence of ordinary length uses.
TYPICAL_ROW = 100
# The typical standard deviation of a style value across the stock voices, used if the source has too few voices.
USUAL_SPREAD, FEWEST_FOR_A_SPREAD = 0.15, 8


def sex_of(recordings: Recordings, model: Kokoro, voices: Mapping[str, Styles], language: str) -> Sex:
    """By the pitch, or where that does not tell, by which starting voice sounds more like the speaker."""
    if not MALE_BELOW_HZ <= (hertz := recordings.pitch[1]) < FEMALE_FROM_HZ:
        return "male" if hertz < MALE_BELOW_HZ else "female"
    encoder = SpeakerEncoder()
    heard = [encoder.score(Speech(audio.numpy(), SAMPLE_RATE)) for audio in recordings.audio[:CLIPS_HEARD]]
    symbols = " ".join(clip.symbols for clip in recordings.clips)[:SYMBOLS_SAID]
    ids = torch.tensor([0, *symbol_ids(symbols, model.config.vocab), 0], device=model.device)

    @torch.no_grad()
    def likeness(sex: Sex) -> float:
        style = torch.tensor(starting_styles(voices, language, sex)[len(ids) - 3], device=model.device)
        spoken, _ = model.speak(ids, model.context(ids), style)
        return float(np.mean(heard, axis=0) @ encoder.score(Speech(spoken.cpu().numpy(), SAMPLE_RATE)))

    return "female" if likeness("female") >= likeness("male") else "male"


def starting_styles(voices: Mapping[str, Styles], language: str, sex: Sex) -> Styles:
    """The mean of the stock voices of that language and sex, or else of that sex, or else of all."""
    prefix = voice_prefix(language, sex)
    # The two kinds of English have the same sounds, and more voices make a steadier mean.
    letters = "ab" if prefix[0] in "ab" else prefix[0]
    of_the_sex = [name for name in voices if name[1] == prefix[1]]
    names = [name for name in of_the_sex if name[0] in letters] or of_the_sex or [*voices]
    return np.asarray(np.mean([voices[name] for name in sorted(names)], axis=0), np.float32)


def spread_of(voices: Mapping[str, Styles]) -> Styles:
    """Each style value's standard deviation across the stock voices. The fit moves the value in this unit."""
    rows = np.stack([voices[name][TYPICAL_ROW] for name in sorted(voices)])
    return np.asarray(rows.std(axis=0) if len(rows) >= FEWEST_FOR_A_SPREAD else np.full_like(rows[0], USUAL_SPREAD))
