"""The options of the prepare stage, which `check` shares."""

from typing import Self

from pydantic import Field, NonNegativeInt, PositiveFloat, model_validator

from voxkiln.runtime.options import ExistingPath, Options


class ClipRules(Options):
    """What `prepare` and `check` do to a clip, and which clips they take."""

    # None takes the base voice's, or 22,050.
    sample_rate: int | None = Field(None, ge=8000, le=48000)
    # Edges this far below the loudest frame are cut off. None keeps them.
    trim_db: PositiveFloat | None = 40
    min_seconds: float = Field(0.5, ge=0.1)
    max_seconds: PositiveFloat = 20


class PrepareOptions(Options):
    data: ExistingPath | None
    language: str
    phonemizer: str = "espeak"
    audio: ClipRules = ClipRules()
    # How many clips to hold out. None takes 5%, at least 3 and at most 100.
    held_out: NonNegativeInt | None = None

    @model_validator(mode="after")
    def _language_is_known(self) -> Self:
        from voxkiln.runtime.text.phonemizers import phonemizer

        phonemizer(self.phonemizer, self.language)
        return self
