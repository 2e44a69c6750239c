"""The options of the prepare and train stages."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from voxkiln.runtime.options import ExistingPath, Options
from voxkiln.train.vits.architecture import Architecture

_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def _seconds(value: object) -> object:
    """Lightning's DD:HH:MM:SS, or HH:MM:SS, or a number with its unit. `10:00` could be either of two things."""
    if not isinstance(value, str):
        return value
    if match := re.fullmatch(r"(?:(\d+):)?(\d+):(\d+):(\d+)", value):
        return sum(int(part or 0) * _UNIT_SECONDS[unit] for part, unit in zip(match.groups(), "dhms", strict=True))
    if match := re.fullmatch(r"(\d+(?:\.\d+)?) ?(s|m|min|h|d)", value):
        return float(match[1]) * _UNIT_SECONDS[match[2][0]]
    raise ValueError("write DD:HH:MM:SS, HH:MM:SS or a number with its unit, such as 10m or 2h")


Seconds = Annotated[PositiveFloat, BeforeValidator(_seconds)]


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


class TrainerOptions(Options):
    """None is chosen to suit the device: see `train.defaults`."""

    max_steps: PositiveInt | None = None
    max_time: Seconds | None = None
    device: Literal["auto", "cpu", "cuda"] = "auto"
    batch_size: PositiveInt | None = None
    learning_rate: PositiveFloat | None = None
    lr_decay: float = Field(0.999875, gt=0, le=1)
    segment_frames: int = Field(32, ge=8)
    spectral_weight: NonNegativeFloat | None = None
    # A base that lacks parts stays frozen for this share of the limit, but no more than `frozen_steps`.
    frozen_share: float = Field(0.3, ge=0, lt=1)
    frozen_steps: NonNegativeInt = 2000
    # How much of its own speech a base voice gives for the posterior encoder's first fit.
    posterior_frames: PositiveInt = 20_000
    checkpoint_every: Seconds = 900
    seed: NonNegativeInt = 0


class TrainOptions(Options):
    model: Architecture
    trainer: TrainerOptions
    # These two say where and whether to work, not what is made, so a manifest leaves them out.
    checkpoints: Path = Field(exclude=True)
    restart: bool = Field(False, exclude=True)
