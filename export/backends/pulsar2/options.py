"""The keys of format=pulsar2, and the options of its stages."""

from typing import Self

from pydantic import Field, field_serializer, field_validator, model_validator

from voxkiln.runtime.errors import TargetUnavailable
from voxkiln.runtime.options import ExistingPath, ListOf, Options
from voxkiln.runtime.storage import digest
from voxkiln.runtime.targets.pulsar2 import Pulsar2Command


class StaticOptions(Options):
    calibration_utterances: int = Field(32, ge=1, le=256)
    allow_operators: ListOf[str] = ()


class Pulsar2Options(StaticOptions):
    tile_frames: int = Field(128, ge=48, le=1024)


class CompilerKeys(Options):
    pulsar2: str | None = None
    compiled: ExistingPath | None = None

    @model_validator(mode="after")
    def _something_is_compiled(self) -> Self:
        if self.compiled and dict(self)["format"] != "pulsar2":
            raise ValueError("compiled= needs format=pulsar2")
        return self


class CompileOptions(Options):
    pulsar2: str | None = None
    compiled: ExistingPath | None = None
    # For each graph, another name that its file may have in the compiled= folder.
    other_names: dict[str, str] = Field(default_factory=dict, exclude=True)
    # The folder in which logs and finished graphs outlive a failure. It is no input, so it stays out of the cache key.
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
