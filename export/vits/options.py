"""The options of the VITS stages."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator

from voxkiln.runtime import hub
from voxkiln.runtime.engines.vits import catalogue
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.options import ExistingPath, Options, PathOrName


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


class ExportOptions(Options):
    format: Literal["onnx"] = "onnx"
    # The export itself is always fp32. The precision stage makes the others from it.
    precision: Literal["fp32", "fp16", "int8", "auto"] = "fp32"
    fast: bool = True
