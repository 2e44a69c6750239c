"""The options of the train stage."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
)

from voxkiln.runtime.bundle.history import ReleaseKeys
from voxkiln.runtime.consent import require_allowed
from voxkiln.runtime.options import DeviceChoice, ExistingPath, ListOf, Options
from voxkiln.train.vits.architecture import Architecture, DecoderKind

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
    """An option that is None is chosen to suit the device: see `train.loop.defaults`."""

    max_steps: PositiveInt | None = None
    max_time: Seconds | None = None
    device: DeviceChoice = "auto"
    # Processes on each machine, and machines. Every process takes a batch of its own.
    devices: int = Field(1, ge=1, le=64)
    nodes: PositiveInt = 1
    precision: Literal["auto", "fp32", "bf16", "fp16"] = "auto"
    batch_size: int | None = Field(None, ge=1, le=65_536)
    learning_rate: float | None = Field(None, gt=0, le=1)
    lr_decay: float = Field(0.999875, gt=0, le=1)
    segment_frames: int | None = Field(None, ge=8, le=4096)
    spectral_weight: NonNegativeFloat | None = None
    # A base that lacks parts stays frozen for this share of the limit, but no more than `frozen_steps`.
    frozen_share: float = Field(0.3, ge=0, lt=1)
    frozen_steps: NonNegativeInt = 2000
    # How much of its own speech a base voice gives for the posterior encoder's first fit.
    posterior_frames: int = Field(20_000, ge=1, le=1_000_000)
    checkpoint_every: Seconds = 900
    checkpoint_steps: PositiveInt | None = None
    # How many of the newest checkpoints are kept as step-N.ckpt.
    keep_checkpoints: PositiveInt = 3
    # Stop once the held-out loss is this many times that of the last healthy checkpoint.
    collapse_factor: float | None = Field(2, gt=1)
    # Steps between readings of the losses, each of which waits for the device.
    log_steps: PositiveInt | None = None
    # While a speaker has no recordings, train only the other speakers' embeddings, so that this one is unchanged.
    protect_speakers: bool = True
    # Stop once this many checkpoints in a row were no better than the best.
    patience: PositiveInt | None = 20
    keep: Literal["best", "last"] = "best"
    seed: int = Field(0, ge=0, lt=2**64)


class AdaptOptions(Options):
    steps: PositiveInt = 400
    # How much of the corpus to use. More takes longer and helps little.
    max_minutes: PositiveFloat = 5


LoggerName = Literal["tensorboard", "csv"]


class Plugin(Options):
    """A Lightning logger or callback of the user's choice."""

    target: str
    arguments: dict[str, Any] = Field(default_factory=dict)


def _plugin(value: object) -> object:
    """From Hydra's `_target_` with the arguments beside it, or from the class's name alone."""
    if isinstance(value, str):
        return Plugin(target=value)
    if not isinstance(value, dict):
        return value
    if not isinstance(target := value.get("_target_"), str):
        raise ValueError("add _target_, the name of its class")
    return Plugin(target=target, arguments={key: item for key, item in value.items() if key != "_target_"})


def _logger(value: object) -> object:
    if value in get_args(LoggerName):
        return value
    if isinstance(value, str) and "." not in value:
        raise ValueError("choose tensorboard, csv or null, or name a class with logger._target_=")
    return _plugin(value)


def _callbacks(value: object) -> object:
    """Accept Hydra's mapping of named callbacks, in which a key can override a callback and `null` removes it."""
    if isinstance(value, dict):
        return [value] if "_target_" in value else [item for item in value.values() if item is not None]
    return value or ()


class Training(Options):
    # auto trains where there is a GPU, and otherwise adapts.
    mode: Literal["train", "adapt", "auto"] = "train"
    decoder: Literal["auto"] | DecoderKind = "auto"
    adapt: AdaptOptions = AdaptOptions()
    model: Architecture
    trainer: TrainerOptions
    # The logger and callbacks do not change the model, and their arguments may be secrets, so manifests omit them.
    logger: Annotated[LoggerName | Plugin | None, BeforeValidator(_logger)] = Field("tensorboard", exclude=True)
    callbacks: Annotated[ListOf[Annotated[Plugin, BeforeValidator(_plugin)]], BeforeValidator(_callbacks)] = Field(
        (), exclude=True
    )


class RunSettings(Options):
    # These two say where and whether to work, not what is made, so a manifest leaves them out.
    checkpoints: Path = Field(exclude=True)
    restart: bool = Field(False, exclude=True)
    # None keeps the run's own lexicon or speed, or else the base's.
    lexicon: ExistingPath | None = None
    speed: float | None = None


class InheritOptions(RunSettings):
    language: str


class TrainOptions(Training, RunSettings):
    speaker: str | None = None
    release: ReleaseKeys = ReleaseKeys()
    allow_phonemizer_change: bool = False


def require_consent(options: Training) -> None:
    """Refuse plugins that the user has not allowed, before the corpus is prepared and without importing them."""
    if isinstance(options.logger, Plugin):
        require_allowed("logger", options.logger.target)
    for callback in options.callbacks:
        require_allowed("callback", callback.target)
