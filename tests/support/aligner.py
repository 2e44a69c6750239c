"""Word starts by forced alignment with wav2vec 2.0, which shares nothing with the models that speak."""

import re
from functools import cache

import numpy as np

from voxkiln.runtime.audio.samples import resample

ALIGNER = "facebook/wav2vec2-base-960h"
RATE, FRAME_SECONDS = 16_000, 0.02


@cache
def _loaded():
    from transformers import Wav2Vec2CTCTokenizer, Wav2Vec2ForCTC

    return Wav2Vec2ForCTC.from_pretrained(ALIGNER).eval(), Wav2Vec2CTCTokenizer.from_pretrained(ALIGNER).get_vocab()


def aligned_starts(speech, words):
    """A word starts with the first frame of its first letter, on the best CTC path through the whole text."""
    import torch

    model, vocabulary = _loaded()
    audio = resample(speech.samples, speech.sample_rate, RATE)
    with torch.no_grad():
        logits = model(torch.from_numpy((audio - audio.mean()) / audio.std())[None]).logits[0]
    spelt = [re.sub("[^A-Z']+", "|", word.upper().replace("’", "'")) for word in words]
    states = np.zeros(2 * len("|".join(spelt)) + 1, int)
    states[1::2] = [vocabulary[letter] for letter in "|".join(spelt)]
    path = _best_path(logits.log_softmax(-1).numpy()[:, states], np.append([False] * 2, states[2:] != states[:-2]))
    firsts = np.cumsum([0, *(len(word) + 1 for word in spelt[:-1])])
    return np.searchsorted(path, 2 * firsts + 1) * FRAME_SECONDS


def _best_path(scores, may_skip_a_blank):
    total, steps = np.where(np.arange(scores.shape[1]) < 2, scores[0], -np.inf), []
    for frame in scores[1:]:
        padded = np.append([-np.inf] * 2, total)
        choices = np.stack([total, padded[1:-1], np.where(may_skip_a_blank, padded[:-2], -np.inf)])
        steps.append(choices.argmax(axis=0))
        total = choices.max(axis=0) + frame
    path = [len(total) - 2 + total[-2:].argmax()]
    for step in reversed(steps):
        path.append(path[-1] - step[path[-1]])
    return np.array(path[::-1])


def start_errors(speaker, texts, **arguments):
    """For every word, our start less the aligner's, in seconds."""
    errors = []
    for text in texts:
        speech = speaker.speak(text, seed=0, **arguments)
        assert len(speech.words) == len(text.split())
        errors += [
            *(np.array([word.start for word in speech.words]) - aligned_starts(speech, [w.text for w in speech.words]))
        ]
    return np.array(errors)
