"""The options of the VITS stages."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from voxkiln.runtime import hub
from voxkiln.runtime.bundle.history import ReleaseKeys
from voxkiln.runtime.engines.vits import catalogue
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.options import ExistingPath, Options, PathOrName

PRECISIONS = {"onnx": ("fp32", "fp16", "int8", "auto"), "webgpu": ("fp32", "fp16"), "pulsar2": ("u16",)}


def _could_be_had(source: str | Path) -> str | Path:
    if isinstance(source, str) and not (catalogue.is_name(source) or hub.location(source)):
        raise InputError(
            f"{source} does not exist here, and is neither a hub id nor a catalogue name such as en_US-kristin-medium."
        )
    return source


VoiceSource = Annotated[PathOrName, AfterValidator(_could_be_had)]


class FetchOptions(Options):
    source: VoiceSource
    revision: str | None = None
    voice_json: ExistingPath | None = None


class BaseOptions(FetchOptions):
    # The one speaker to take, of a base with several.
    base_speaker: str | None = None
    # Describes a checkpoint that has no JSON of its own near it.
    dataset_json: ExistingPath | None = None


class ExportOptions(Options):
    format: Literal["onnx", "webgpu", "pulsar2"] = "onnx"
    # The export itself is always fp32, and later stages make the others from it. None takes the format's own.
    precision: Literal["fp32", "fp16", "int8", "auto", "u16"] | None = None
    fast: bool = True
    lexicon: ExistingPath | None = None
    sherpa_words: int = Field(0, ge=0, le=400_000)
    speed: float | None = Field(None, ge=0.25, le=4)
    allow_phonemizer_change: bool = False
    release: ReleaseKeys = ReleaseKeys()

    @model_validator(mode="after")
    def _precision_suits_the_format(self) -> Self:
        if self.precision not in (None, *(choices := PRECISIONS[self.format])):
            raise ValueError(
                f"format={self.format} does not come in precision={self.precision}. Use {' or '.join(choices)}"
            )
        return self
