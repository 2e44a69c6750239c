"""The options of the precision stage."""

from typing import Literal

from pydantic import Field

from voxkiln.runtime.options import Options


class PrecisionOptions(Options):
    precision: Literal["fp16", "int8", "auto"]
    # In dB of log-mel distance from the source.
    budget: float = Field(gt=0, le=10)
    prefer: Literal["size", "speed"] = "size"
