"""Whether some speech can be cloned at all, and which of its clips are the clearest."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from voxkiln.eval.scorers.speaker import SpeakerEncoder
from voxkiln.runtime import Speech
from voxkiln.runtime.audio.samples import Audio, fault_in
from voxkiln.runtime.console import progress
from voxkiln.runtime.errors import InputError

# The least speech that a 20 s recording holds, once the pauses between its sentences are cut.
FEWEST_SECONDS = 15
# A clip shorter than this is a word or two, which says little about a voice.
WHOLE_SENTENCE_SECONDS = 3
# Beyond this, a quieter room makes a clip no clearer.
CLEAR_DB = 45
# Speakers are told apart on windows of this length, spread over all the speech.
WINDOW_SECONDS, MOST_WINDOWS = 3, 120
# Two groups of windows count as two people if the smaller has this share, and their similarity is below this.
SECOND_SPEAKER_SHARE, SAME_SPEAKER_COSINE = 0.15, 0.78


@dataclass(frozen=True)
class Candidate:
    seconds: float
    # Gives the samples and their rate. Reading on demand keeps hours of audio out of memory.
    read: Callable[[], tuple[Audio, int]]


def require_enough_speech(candidates: Sequence[Candidate], source: Path) -> None:
    if (seconds := sum(candidate.seconds for candidate in candidates)) < FEWEST_SECONDS:
        raise InputError(
            f"{source} has {seconds:.0f} s of usable speech, which is too little to clone.\n"
            "Record at least 20 s, and better a minute, of one person reading whole sentences."
        )


def require_one_speaker(candidates: Sequence[Candidate], source: Path) -> None:
    share, cosine = second_speaker(candidates)
    if cosine < SAME_SPEAKER_COSINE:
        raise InputError(
            f"{source} sounds like more than one speaker: about {share:.0%} of its speech is in another voice.\n"
            "Cut out the other people's speech. If it really is one person, add clone.check_speakers=false."
        )


def second_speaker(candidates: Sequence[Candidate]) -> tuple[float, float]:
    """Split the speech into its two least similar groups. Returns the smaller group's share, and their similarity."""
    places = [
        (candidate, start)
        for candidate in candidates
        for start in np.arange(0, candidate.seconds - WINDOW_SECONDS * 2 / 3, WINDOW_SECONDS / 2)
    ]
    encoder, found = SpeakerEncoder(), []
    for candidate, start in places[:: len(places) // MOST_WINDOWS + 1]:
        audio, rate = candidate.read()
        if not fault_in(window := audio[round(start * rate) : round((start + WINDOW_SECONDS) * rate)]):
            found.append(encoder.score(Speech(window, rate)))
    embeddings, fewest = np.array(found), max(3, round(SECOND_SPEAKER_SHARE * len(found)))
    if len(found) < 2 * fewest:
        return 0.0, 1.0
    # Two voices differ along the direction in which the embeddings vary most.
    direction = np.linalg.svd(embeddings - embeddings.mean(axis=0), full_matrices=False)[2][0]
    ordered = embeddings[np.argsort(embeddings @ direction)]
    cosine, size = min(
        (_likeness(ordered[:size], ordered[size:]), size) for size in range(fewest, len(found) - fewest + 1)
    )
    return min(size, len(found) - size) / len(found), cosine


def _likeness(first: NDArray[np.float64], second: NDArray[np.float64]) -> float:
    """The mean cosine between two groups, divided by the mean within them, so that group size does not matter."""
    within = [(group @ group.T)[np.triu_indices(len(group), 1)].mean() for group in (first, second)]
    return float((first @ second.T).mean() / np.sqrt(within[0] * within[1]))


def clearest(candidates: Sequence[Candidate], seconds: float) -> list[int]:
    """The indices, in order, of the clearest clips that together last about `seconds` at most."""
    if sum(candidate.seconds for candidate in candidates) <= seconds:
        return list(range(len(candidates)))
    clarity = [_clarity_db(candidate) for candidate in progress(candidates, "choosing clips", len(candidates))]
    chosen, total = [], 0.0
    for index in sorted(range(len(candidates)), key=lambda index: -clarity[index]):
        if total >= seconds:
            break
        chosen.append(index)
        total += candidates[index].seconds
    return sorted(chosen)


def _clarity_db(candidate: Candidate) -> float:
    """How far a clip's speech is above its noise, less a penalty for clipping and for being only a word or two."""
    audio, rate = candidate.read()
    frame = rate // 50
    level = 10 * np.log10(audio[: len(audio) // frame * frame].reshape(-1, frame).var(axis=1) + 1e-12)
    noise, speech = np.percentile(level, [3, 80])
    clipped = float(np.mean(np.abs(audio) >= 0.98 * np.abs(audio).max()))
    brevity = max(0.0, 1 - candidate.seconds / WHOLE_SENTENCE_SECONDS)
    return float(min(speech - noise, CLEAR_DB)) - 2000 * clipped - CLEAR_DB * brevity
