"""The options of the precision stage."""

from typing import Literal

from pydantic import Field

from voxkiln.runtime.options import Options
from voxkiln.runtime.verification.limits import LARGEST_BUDGET_DB

REDUCED = ("fp16", "int8", "auto")


class Budget(Options):
    # In dB of log-mel distance from the source.
    budget: float = Field(gt=0, le=LARGEST_BUDGET_DB)
    prefer: Literal["size", "speed"] = "size"


class PrecisionOptions(Budget):
    precision: Literal["fp16", "int8", "auto"]
