"""How far a voice in training is from its recordings, as terms of one sum."""

import math
import statistics
from collections.abc import Sequence

from voxkiln.eval.acoustics.likeness import distance_db
from voxkiln.eval.acoustics.pitch import voice_pitch
from voxkiln.eval.acoustics.voicing import frame_buzz
from voxkiln.runtime import Speech

# So that 1 dB weighs as much as ten points of character error.
DECIBELS_PER_UNIT = 10


def sound_penalties(spoken: Sequence[Speech], recorded: Sequence[Speech], hop_length: int) -> dict[str, float]:
    ours, theirs = (voice_pitch([clip.samples for clip in clips], clips[0].sample_rate) for clips in (spoken, recorded))
    penalties = {
        "spectrum": statistics.fmean(map(distance_db, recorded, spoken)) / DECIBELS_PER_UNIT,
        "buzz": statistics.fmean(frame_buzz(clip.samples, hop_length) for clip in spoken),
    }
    if theirs is None:
        return penalties
    if ours is None:
        return penalties | {"pitch": 1.0, "roughness": 1.0}
    return penalties | {
        "pitch": min(1.0, abs(math.log2(ours.hertz / theirs.hertz))),
        "roughness": max(0.0, 1 - ours.periodicity / theirs.periodicity),
    }
