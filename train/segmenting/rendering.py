"""A script as eSpeak says it, word by word, in the features that recordings are compared by."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from voxkiln.runtime.audio.samples import Audio, resample
from voxkiln.runtime.console import progress
from voxkiln.runtime.text.espeak_speech import espeak_speech
from voxkiln.runtime.text.language_codes import without_region
from voxkiln.runtime.text.normaliser import Normaliser
from voxkiln.train.corpus.activity import RATE
from voxkiln.train.segmenting.script import Word
from voxkiln.train.segmenting.tracks import CEPSTRA, FFT, Frames, analysed

WORDS_AT_ONCE = 400
# eSpeak draws a word out when it stands alone.
SPEED_UP = 1.25
AUDIBLE_DB = 45


@dataclass(frozen=True)
class Rendering:
    # [frames, CEPSTRA].
    cepstra: Frames
    # The frame at which each word starts, and then the number of frames.
    starts: NDArray[np.int64]


def render(words: Sequence[Word], language: str, espeak_language: str) -> Rendering:
    spoken = _reader(language)
    keys = [word.text.strip(' "“”‘’«»(),.;:!?—*_') or word.text for word in words]
    distinct, found = list(dict.fromkeys(keys)), {}
    batches = [distinct[start : start + WORDS_AT_ONCE] for start in range(0, len(distinct), WORDS_AT_ONCE)]
    for batch in progress(batches, "having eSpeak read the text", len(batches)):
        for key, speech in zip(batch, espeak_speech(list(map(spoken, batch)), espeak_language), strict=True):
            found[key] = _frames(resample(speech.samples, speech.sample_rate, RATE))
    return Rendering(
        np.concatenate([found[key] for key in keys], dtype=np.float16),
        np.cumsum([0, *(len(found[key]) for key in keys)]),
    )


def _reader(language: str) -> Callable[[str], str]:
    if without_region(language) != "ja":
        return Normaliser(language)
    from voxkiln.eval.text.normalisation import kana_reading

    # eSpeak cannot read kanji.
    return kana_reading


def _frames(samples: Audio) -> Audio:
    cepstra, level = analysed(np.pad(samples, FFT // 2))
    if not len(audible := np.flatnonzero(level > max(level.max(initial=-200) - AUDIBLE_DB, -80))):
        return np.zeros((1, CEPSTRA), np.float32)
    places = np.linspace(audible[0], audible[-1], max(2, round((np.ptp(audible) + 1) / SPEED_UP)))
    return cepstra.take(places.round().astype(int), axis=0)
