"""Penalties that measure how far a voice in training is from its recordings. Their sum ranks checkpoints."""

import math
import statistics
from collections.abc import Sequence

import numpy as np

from voxkiln.eval.acoustics.likeness import distance_db
from voxkiln.eval.acoustics.pitch import voice_pitch
from voxkiln.eval.acoustics.voicing import frame_buzz
from voxkiln.runtime import Speech
from voxkiln.runtime.audio.samples import fault_in, silence

# Scales the spectral distance so that 1 dB weighs as much as ten points of character error rate.
DECIBELS_PER_UNIT = 10
BLOCK_SECONDS = 0.02
# A block this far below a clip's loudest is a pause.
PAUSE_DB = 40
# The log2 ratio of lengths that costs nothing. Good readings differ this much, and skipping words must not pay.
FREE_PACE = 0.4


def sound_penalties(spoken: Sequence[Speech], recorded: Sequence[Speech], hop_length: int) -> dict[str, float]:
    """Only the `silence` penalty sees pauses. In a mean over frames, pauses would dilute every other fault."""
    said, meant = ([_without_pauses(clip) for clip in clips] for clips in (spoken, recorded))
    ours, theirs = (voice_pitch([clip.samples for clip in clips], clips[0].sample_rate) for clips in (said, meant))
    penalties = {
        "spectrum": statistics.fmean(map(distance_db, meant, said)) / DECIBELS_PER_UNIT,
        "length": statistics.fmean(map(_length_penalty, said, meant)),
        "silence": statistics.fmean(map(_added_silence, spoken, said, recorded, meant)),
        # Measured with the pauses left in, since cutting them would shift the decoder's frames.
        "buzz": statistics.fmean(frame_buzz(np.nan_to_num(clip.samples), hop_length) for clip in spoken),
    }
    if theirs is None:
        return penalties
    if ours is None:
        return penalties | {"pitch": 1.0, "roughness": 1.0}
    return penalties | {
        "pitch": min(1.0, abs(math.log2(ours.hertz / theirs.hertz))),
        "roughness": max(0.0, 1 - ours.periodicity / theirs.periodicity),
    }


def _without_pauses(clip: Speech) -> Speech:
    """The clip without its pauses. A silent or faulty clip becomes one block of silence."""
    size = round(BLOCK_SECONDS * clip.sample_rate)
    if fault_in(clip.samples):
        return Speech(silence(BLOCK_SECONDS, clip.sample_rate), clip.sample_rate)
    blocks = np.pad(clip.samples, (0, -len(clip.samples) % size), "edge").reshape(-1, size)
    power = blocks.var(axis=1)
    return Speech(blocks[power >= power.max() * 10 ** (-PAUSE_DB / 10)].ravel(), clip.sample_rate)


def _length_penalty(said: Speech, meant: Speech) -> float:
    return max(0.0, abs(math.log2(said.seconds / meant.seconds)) - FREE_PACE)


def _added_silence(spoken: Speech, said: Speech, recorded: Speech, meant: Speech) -> float:
    return max(0.0, (spoken.seconds - said.seconds) - (recorded.seconds - meant.seconds)) / recorded.seconds
