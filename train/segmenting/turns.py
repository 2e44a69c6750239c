"""Find the pauses at which the voice changes, so that no clip joins two speakers."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from voxkiln.eval.scorers.suite import SpeakerModel
from voxkiln.runtime import Speech
from voxkiln.runtime.console import progress
from voxkiln.train.segmenting.cutting import SHORTEST_PAUSE, SpeechRegion

# The speech on either side of a pause that is compared, and the least that says anything about a voice.
COMPARED_SECONDS, FEWEST_SECONDS = 2.5, 1.0
# Below this cosine, the two sides are different people.
SAME_SPEAKER = {"CAM++": 0.4, "Resemblyzer": 0.62}


def with_turns(regions: Sequence[SpeechRegion], model: SpeakerModel) -> list[SpeechRegion]:
    """Mark each region that starts in another voice. The pauses around a change differ too, but less than it does."""
    cosines = likeness_across_pauses(regions, model)
    marked = list(regions)
    for index in sorted(cosines, key=cosines.__getitem__):
        near = (at for at in range(max(0, index - 20), index + 20) if at in cosines and marked[at].starts_turn)
        beside_a_turn = any(
            regions[at].track is regions[index].track and abs(regions[at].start - regions[index].start) < FEWEST_SECONDS
            for at in near
        )
        if cosines[index] < SAME_SPEAKER[model.name] and not beside_a_turn:
            marked[index] = replace(regions[index], starts_turn=True)
    return marked


def likeness_across_pauses(regions: Sequence[SpeechRegion], model: SpeakerModel) -> dict[int, float]:
    """By the index of the region after each pause at which a clip could be cut."""
    pauses = [
        index
        for index, (before, after) in enumerate(pairwise(regions), start=1)
        if before.track is after.track and after.start - before.end >= SHORTEST_PAUSE
    ]
    cosines = {}
    for index in progress(pauses, "comparing voices", len(pauses)):
        track, end, start = regions[index].track, regions[index - 1].end, regions[index].start
        sides = [
            [
                (max(r.start, end - COMPARED_SECONDS), r.end)
                for r in regions[max(0, index - 20) : index]
                if r.track is track
            ],
            [(r.start, min(r.end, start + COMPARED_SECONDS)) for r in regions[index : index + 20] if r.track is track],
        ]
        sounds = [np.concatenate([track.audio(a, b) for a, b in side if a < b]) for side in sides]
        if min(map(len, sounds)) >= FEWEST_SECONDS * track.sample_rate:
            first, second = (np.array(model.score(Speech(sound, track.sample_rate))) for sound in sounds)
            cosines[index] = float(first @ second)
    return cosines
