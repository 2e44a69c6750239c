"""The options of the back ends' stages."""

from typing import Literal, Self

from pydantic import Field, field_serializer, field_validator, model_validator

from voxkiln.runtime.errors import TargetUnavailable
from voxkiln.runtime.options import ExistingPath, ListOf, Options
from voxkiln.runtime.storage import digest
from voxkiln.runtime.targets.pulsar2 import Pulsar2Command


class WebGpuOptions(Options):
    precision: Literal["fp32", "fp16"]
    # In dB of log-mel distance from the source.
    budget: float


class StaticOptions(Options):
    calibration_utterances: int = Field(32, ge=1, le=256)
    allow_operators: ListOf[str] = ()


class Pulsar2Options(StaticOptions):
    tile_frames: int = Field(ge=48, le=1024)


class CompileOptions(Options):
    pulsar2: str | None = None
    compiled: ExistingPath | None = None
    # By graph: another name that compiled= may hold it under.
    other_names: dict[str, str] = Field(default_factory=dict, exclude=True)
    # Logs and finished graphs outlive a failure here. It is no input, so it stays out of the cache key.
    work: str = Field(exclude=True)

    @field_validator("compiled")
    @classmethod
    def _folder(cls, path: ExistingPath | None) -> ExistingPath | None:
        if path is not None and not path.is_dir():
            raise ValueError("give the folder that holds the .axmodel files")
        return path

    @model_validator(mode="after")
    def _compiler_is_there(self) -> Self:
        if self.pulsar2 and not self.compiled:
            try:
                Pulsar2Command(self.pulsar2)
            except TargetUnavailable as error:
                raise ValueError(str(error).rstrip(".")) from None
        return self

    @field_serializer("pulsar2")
    def _hashed(self, command: str | None) -> str | None:
        """Another compiler gives another result, but its path does not belong in a manifest."""
        return command and f"sha256:{digest(command)[:16]}"
