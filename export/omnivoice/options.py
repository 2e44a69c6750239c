"""The options of the OmniVoice export."""

from typing import Literal

from pydantic import NonNegativeInt

from voxkiln.runtime.options import Options


class ExportOptions(Options):
    format: Literal["lean", "bridge"] = "lean"
    precision: Literal["fp16", "fp32"] = "fp16"
    refresh: NonNegativeInt = 8
