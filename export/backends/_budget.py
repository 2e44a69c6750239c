"""The key `budget=`, which the back ends with a reduced precision share."""

from pydantic import Field

from voxkiln.runtime.options import Options
from voxkiln.runtime.verification.tolerances import LARGEST_BUDGET_DB


class Budget(Options):
    # The log-mel distance from the source that reduced precision may cost, in dB. None takes the back end's default.
    budget: float | None = Field(None, gt=0, le=LARGEST_BUDGET_DB)
