"""The options of the train stage."""

import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
)

from voxkiln.runtime.options import Options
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


class TrainerOptions(Options):
    """None is chosen to suit the device: see `train.defaults`."""

    max_steps: PositiveInt | None = None
    max_time: Seconds | None = None
    device: Literal["auto", "cpu", "cuda"] = "auto"
    # Processes on each machine, and machines. Every process takes a batch of its own.
    devices: PositiveInt = 1
    nodes: PositiveInt = 1
    precision: Literal["auto", "fp32", "bf16", "fp16"] = "auto"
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
    checkpoint_steps: PositiveInt | None = None
    # Stop once this many checkpoints in a row were no better than the best.
    patience: PositiveInt | None = 20
    keep: Literal["best", "last"] = "best"
    seed: NonNegativeInt = 0


class AdaptOptions(Options):
    steps: PositiveInt = 600
    # Of the corpus. More takes longer and helps little.
    max_minutes: PositiveFloat = 5


class Training(Options):
    # auto trains where there is a GPU, and otherwise adapts.
    mode: Literal["train", "adapt", "auto"] = "train"
    adapt: AdaptOptions = AdaptOptions()
    model: Architecture
    trainer: TrainerOptions


class TrainOptions(Training):
    # These two say where and whether to work, not what is made, so a manifest leaves them out.
    checkpoints: Path = Field(exclude=True)
    restart: bool = Field(False, exclude=True)
