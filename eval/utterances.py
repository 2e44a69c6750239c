"""What gets scored: a subject's clips in one language and voice, on disk."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from voxkiln.eval.scores import Cost
from voxkiln.eval.text.languages import base_language
from voxkiln.runtime import Speech
from voxkiln.runtime.audio.files import read_audio


class Utterance(BaseModel):
    # Empty for a recording whose words are not known.
    text: str
    file: Path
    # Set for raw samples in a .npy file, which keeps NaN and overshoot for the scorers to see.
    sample_rate: int | None = None
    # Why the voice refused to say the text. The file is then empty.
    refusal: str | None = None
    # Who speaks in a recording, where the corpus says so.
    speaker: str | None = None

    @property
    def is_synthetic(self) -> bool:
        """Whether one of our engines spoke it. An audio file may be a recording."""
        return self.sample_rate is not None

    def speech(self) -> Speech:
        return Speech(np.load(self.file), self.sample_rate) if self.sample_rate else Speech(*read_audio(self.file))


class SpeechSet(BaseModel):
    name: str
    label: str
    language: str
    utterances: list[Utterance]
    # Single words and headings. They are only heard by the recogniser, and have an error rate of their own.
    short_utterances: list[Utterance] = []
    # A voice saying the text of one of the recordings, for the report to play beside it. It is not scored.
    beside_recording: Utterance | None = None
    # More recordings of the same speakers. They are not scored, and show how alike a speaker's own recordings are.
    other_recordings: list[Utterance] = []
    voice: str | None = None
    # The voice's name, also where it is the bundle's default and `voice` is None.
    speaker: str | None = None
    # The speaker models that were in the loss when the voice was fitted.
    fitted_with: list[str] = []
    # None for recordings.
    target: str | None = None
    stand_in: bool = False
    # Set only for a decoder that can buzz at its frame rate.
    frame_buzz: float | None = None
    cost: Cost | None = None

    @property
    def pairing_key(self) -> tuple[object, ...]:
        """Equal for two sets that can be compared sentence by sentence."""
        return base_language(self.language), self.voice, *(utterance.text for utterance in self.utterances)


def system(name: str, language: str, clips: Sequence[tuple[str, Path]]) -> SpeechSet:
    """Speech that another program made, which is judged as a bundle's is."""
    return recordings(name, language, clips).model_copy(update={"label": "another system", "target": "files"})


def recordings(name: str, language: str, clips: Sequence[tuple[str, Path]]) -> SpeechSet:
    utterances = [Utterance(text=text, file=file) for text, file in clips]
    return SpeechSet(name=name, label="recordings", language=language, utterances=utterances)
