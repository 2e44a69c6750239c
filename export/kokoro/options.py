"""The options of the Kokoro stages."""

from typing import Literal

from voxkiln.export.backends import FamilyTraits, FloatOptions
from voxkiln.export.sources import SourceOptions
from voxkiln.runtime.options import ExistingPath, ListOf, Options

TRAITS = FamilyTraits(
    "kokoro",
    own_formats=dict.fromkeys(("audiocpp", "crispasr"), ("q8_0", "bf16")),
    why_not_static="Kokoro's norms span the whole utterance, so it cannot be cut into the fixed tiles that the NPU "
    "needs. For that target, use a VITS voice or Supertonic",
    has_page=True,
)


class StockOptions(SourceOptions):
    voices: ExistingPath | None = None
    npm_voices: bool = False


class FetchOptions(StockOptions):
    # None takes every language that has a voice.
    languages: ListOf[str] | None = None


class ExportOptions(FloatOptions):
    fast: bool = True


class GgufOptions(Options):
    format: Literal["audiocpp", "crispasr"]
    precision: Literal["q8_0", "bf16"]
    model_spec: ExistingPath | None = None
