"""Check a take as soon as it is recorded, for the faults that only recording it again can mend."""

from collections.abc import Iterator

import numpy as np

from voxkiln.runtime import Speech
from voxkiln.runtime.audio.samples import fault_in, resample
from voxkiln.runtime.errors import InputError
from voxkiln.train.review.entries import Doubt

LONGEST_TAKE_SECONDS = 60
# The browser resamples, which rounds off a clipped wave's flat tops. They still lie this near to full scale.
FULL_SCALE = 0.98
# The least by which speech should stand above the pauses, and its least level in dBFS.
LEAST_ABOVE_NOISE_DB, LEAST_LEVEL_DB = 25, -42
# A take is cut off if its first or last sixth of a second has speech this near to the speech's level.
EDGE_FRAMES, EDGE_DB = 5, 12


def doubts_about(take: Speech) -> list[Doubt]:
    if take.seconds > LONGEST_TAKE_SECONDS + 1:
        raise InputError(f"A take may last {LONGEST_TAKE_SECONDS} s. Drop a longer recording on the page instead.")
    if fault_in(take.samples):
        raise InputError("The take is silent. Check that the right microphone is chosen, and that it is not muted.")
    return list(_doubts(take))


def _doubts(take: Speech) -> Iterator[Doubt]:
    # These load ONNX Runtime, which the studio does not need in order to open.
    from voxkiln.train.corpus.activity import FRAME_SECONDS, RATE, WINDOW, Detector
    from voxkiln.train.corpus.findings import CLIPPED_SHARE

    if (clipped := float(np.mean(np.abs(take.samples) >= FULL_SCALE))) >= CLIPPED_SHARE:
        yield Doubt("clipped", f"{clipped:.1%} of the samples are at full scale, so the take is distorted")
    narrow = resample(take.samples, take.sample_rate, RATE)
    frames = np.pad(narrow, (0, -len(narrow) % WINDOW)).reshape(-1, WINDOW)
    level = 10 * np.log10(frames.var(axis=1) + 1e-12)
    # The detector misses a faint voice.
    voiced = Detector()(frames.ravel() * np.float32(0.5 / np.abs(frames).max(initial=1e-6))) > 0.5
    if voiced.sum() * FRAME_SECONDS < 0.15:
        yield Doubt("silence", "no speech was found in the take")
        return
    speech = float(np.percentile(level[voiced], 75))
    if speech < LEAST_LEVEL_DB:
        yield Doubt("quiet", f"the speech is at {speech:.0f} dBFS, which is very faint")
    # A microphone that is still starting gives zeros, which say nothing about the room.
    if (margin := speech - np.percentile(level[np.argmax(level > -110) :], 5)) < LEAST_ABOVE_NOISE_DB:
        yield Doubt("noise", f"the speech is only {margin:.0f} dB above the background")
    for name, edge in (("start", slice(EDGE_FRAMES)), ("end", slice(-EDGE_FRAMES, None))):
        if voiced[edge].any() and np.sort(level[edge])[-2] > speech - EDGE_DB:
            yield Doubt("cut off", f"there is speech at the very {name} of the take")
