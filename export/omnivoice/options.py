"""The options of the OmniVoice stages."""

from typing import Literal

from pydantic import NonNegativeInt

from voxkiln.runtime.options import Options, PathOrName


class FetchOptions(Options):
    source: PathOrName
    revision: str | None = None


class ExportOptions(Options):
    format: Literal["lean", "bridge"] = "lean"
    precision: Literal["fp16", "fp32"] = "fp16"
    refresh: NonNegativeInt = 8
