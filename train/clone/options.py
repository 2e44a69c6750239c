"""The keys of a clone, and the options of its stages."""

from pathlib import Path
from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveInt, field_validator

from voxkiln.runtime.errors import InputError
from voxkiln.runtime.options import DeviceChoice, ExistingPath, Options
from voxkiln.runtime.text.kokoro.languages import LANGUAGES, languages_meant
from voxkiln.train.corpus.options import MetadataOptions


class FitSettings(Options):
    # `style` changes no weight, so that its voice file works in any stock Kokoro.
    fit: Literal["full", "style"] = "full"
    # The most steps to take. The fit stops sooner once the held-out loss stops improving.
    steps: PositiveInt = 120
    # The sex chooses the starting voice and the second letter of the name. `auto` goes by the sound.
    sex: Literal["auto", "female", "male"] = "auto"
    seed: NonNegativeInt = 0
    device: DeviceChoice = "auto"


class CloneSettings(FitSettings):
    max_minutes: float = Field(5, ge=0.25, le=30)
    check_speakers: bool = True


class RecordingKeys(Options):
    # A corpus, a recording, or a folder of recordings.
    data: ExistingPath
    # The script or the subtitles of recordings that are not a corpus.
    text: ExistingPath | None = None
    language: str
    lexicon: ExistingPath | None = None
    metadata: MetadataOptions = MetadataOptions()
    # The recogniser that transcribes such recordings or checks their text, as in `voxkiln segment`.
    whisper: str | None = "auto"

    @field_validator("language")
    @classmethod
    def _is_one_of_kokoros(cls, code: str) -> str:
        try:
            return languages_meant(code)[0]
        except InputError:
            raise InputError(
                f"language={code} is not one of Kokoro's, which are {', '.join(LANGUAGES.values())}.\n"
                "For another language, use `voxkiln build voice` with base=auto, as docs/new-voice.md describes."
            ) from None


class PrepareOptions(RecordingKeys):
    max_minutes: float
    check_speakers: bool
    device: DeviceChoice = Field("auto", exclude=True)


class FitOptions(FitSettings):
    # Where an interrupted fit keeps its state. The folder does not affect the result.
    checkpoints: Path = Field(exclude=True)
