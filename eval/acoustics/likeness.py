"""Acoustic similarity between an export and its float source, or between a voice and its recordings."""

from collections.abc import Iterable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from voxkiln.eval.scorers.suite import Scorers, SpeakerModel
from voxkiln.runtime import Speech
from voxkiln.runtime.audio.measures import warped_log_mel_db
from voxkiln.runtime.audio.samples import fault_in, resample


def distance_db(reference: Speech, speech: Speech) -> float:
    """The log-mel distance after time warping, so that one longer sound does not misalign all that follows."""
    rate = min(reference.sample_rate, speech.sample_rate)
    left, right = (resample(clip.samples, clip.sample_rate, rate) for clip in (reference, speech))
    return warped_log_mel_db(left, right, rate)


def speaker_embedding(clips: Iterable[Speech], encoder: SpeakerModel, scorers: Scorers) -> NDArray[np.float64] | None:
    """The mean speaker embedding of the clips that hold any sound."""
    embeddings = [
        scorers.cached("Speaker similarity", encoder.description, clip, partial(encoder.score, clip))
        for clip in clips
        if not fault_in(clip.samples)
    ]
    return np.mean(embeddings, axis=0) if embeddings else None
