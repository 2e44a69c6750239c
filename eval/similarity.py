"""How much each subject sounds like the recorded speaker, or like an earlier release of itself."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from voxkiln.eval.acoustics.likeness import speaker_embedding
from voxkiln.eval.comparing import LIKENESS
from voxkiln.eval.scorers.suite import Scorers, SpeakerModel
from voxkiln.eval.scores import Likeness, Result
from voxkiln.eval.utterances import SpeechSet, Utterance
from voxkiln.runtime import Speech
from voxkiln.runtime.audio.measures import cosine
from voxkiln.runtime.audio.samples import fault_in, resample

# A short clip scores lower than a long clip of the same voice, so clips are joined into passages this long.
PASSAGE_SECONDS = 6
RATE = 16_000


def add_speaker_similarity(
    scored: Sequence[tuple[SpeechSet, Result]], scorers: Scorers, release: str | None = None
) -> None:
    """Compare with the first set of recordings, or else each sentence with `release`'s other sentences."""
    recorded = next((speech_set for speech_set, _ in scored if speech_set.target is None), None)
    for speech_set, result in scored:
        alike = (other for other, _ in scored if other.name == release and other.pairing_key == speech_set.pairing_key)
        if (reference := recorded or next(alike, None)) is None or speech_set is recorded:
            continue
        if isinstance(model := scorers.speaker, str):
            result.not_measured[LIKENESS] = model
            continue
        result.not_measured |= scorers.not_used
        of_the_speaker = _of_speaker(reference.utterances, speech_set.speaker)
        theirs, ours = (_embeddings(side, model, scorers) for side in (of_the_speaker, speech_set.utterances))
        for index, embedding in ours.items():
            if others := [other for place, other in theirs.items() if recorded or place != index]:
                result.sentences[index].speaker_similarity = cosine(np.mean(others, axis=0), embedding)
        if recorded and theirs and ours:
            result.speaker_similarity = cosine(*(np.mean(list(side.values()), axis=0) for side in (theirs, ours)))
            result.likeness = _likeness(speech_set, recorded, model, scorers)


def _of_speaker(recordings: Sequence[Utterance], speaker: str | None) -> Sequence[Utterance]:
    """The recordings of the speaker that the voice is named after, or all recordings if there is no such speaker."""
    return [utterance for utterance in recordings if speaker and utterance.speaker == speaker] or recordings


def _embeddings(
    utterances: Sequence[Utterance], model: SpeakerModel, scorers: Scorers
) -> dict[int, NDArray[np.float64]]:
    found = (speaker_embedding([utterance.speech()], model, scorers) for utterance in utterances)
    return {index: embedding for index, embedding in enumerate(found) if embedding is not None}


def _likeness(speech_set: SpeechSet, recorded: SpeechSet, model: SpeakerModel, scorers: Scorers) -> Likeness | None:
    """None if the recordings are too few, or of several speakers, to give the speaker's own similarity."""
    references = _of_speaker(recorded.utterances, speech_set.speaker)
    if len(speakers := {utterance.speaker for utterance in references}) > 1:
        return None
    other_recordings = [utterance for utterance in recorded.other_recordings if utterance.speaker in speakers]
    sides = ([each.speech() for each in side] for side in (references, speech_set.utterances, other_recordings))
    likeness = likeness_of(*sides, model=model, scorers=scorers)
    return likeness and likeness.model_copy(update={"flattered": model.name in speech_set.fitted_with})


def likeness_of(*sides: Sequence[Speech], model: SpeakerModel, scorers: Scorers) -> Likeness | None:
    """The sides are the speaker's recordings, the speech to judge, and other recordings of the speaker, if any."""
    theirs, ours, others = (
        np.array([speaker_embedding([passage], model, scorers) for passage in passages(side)]) for side in sides
    )
    if not (len(theirs) and len(ours)):
        return None
    own = (others @ theirs.T).ravel() if len(others) else (theirs @ theirs.T)[np.triu_indices(len(theirs), 1)]
    if not len(own) or own.mean() <= 0:
        return None
    similarity = float((ours @ theirs.T).mean())
    return Likeness(share=similarity / own.mean(), similarity=similarity, own_similarity=own.mean(), model=model.name)


def passages(clips: Iterable[Speech]) -> list[Speech]:
    """Join whole clips until each passage is long enough. The remainder joins the last passage."""
    joined, held = [], np.zeros(0, np.float32)
    for clip in clips:
        if not fault_in(clip.samples):
            held = np.concatenate([held, resample(clip.samples, clip.sample_rate, RATE)])
        if len(held) >= PASSAGE_SECONDS * RATE:
            joined.append(held)
            held = held[:0]
    if len(held):
        joined[-1:] = [np.concatenate([*joined[-1:], held])]
    return [Speech(samples, RATE) for samples in joined]
