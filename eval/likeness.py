"""How like one thing another sounds: an export and its float source, or a voice and its recordings."""

from collections.abc import Iterable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from voxkiln.eval.panel import Panel
from voxkiln.eval.scorers.speaker import SpeakerEncoder
from voxkiln.runtime import Speech
from voxkiln.runtime.audio import fault_in, resample
from voxkiln.runtime.measures import warped_log_mel_db


def distance_db(reference: Speech, speech: Speech) -> float:
    """After time warping, so that one longer sound does not misalign all that follows."""
    rate = min(reference.sample_rate, speech.sample_rate)
    left, right = (resample(clip.samples, clip.sample_rate, rate) for clip in (reference, speech))
    return warped_log_mel_db(left, right, rate)


def voice_print(clips: Iterable[Speech], encoder: SpeakerEncoder, panel: Panel) -> NDArray[np.float64] | None:
    """The mean speaker embedding of the clips that hold any sound."""
    embeddings = [
        panel.cached("Speaker similarity", encoder.description, clip, partial(encoder.score, clip))
        for clip in clips
        if not fault_in(clip.samples)
    ]
    return np.mean(embeddings, axis=0) if embeddings else None
