"""The options of the VITS stages."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

from voxkiln.export.backends import FamilyTraits, FloatOptions
from voxkiln.runtime import hub
from voxkiln.runtime.engines.vits import catalogue
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.options import ExistingPath, Options, PathOrName

TRAITS = FamilyTraits("vits", has_page=True)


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
    # The one speaker to take from a base that has several.
    base_speaker: str | None = None
    # The JSON for a checkpoint that has none of its own near it.
    dataset_json: ExistingPath | None = None


class VitsExportKeys(Options):
    fast: bool = True
    sherpa_words: int = Field(0, ge=0, le=400_000)
    allow_phonemizer_change: bool = False


class ExportOptions(VitsExportKeys, FloatOptions):
    pass
