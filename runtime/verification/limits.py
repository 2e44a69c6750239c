"""A bundle records its own pass marks. Whatever it records, none counts as looser than the bounds here."""

from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel, PositiveFloat

from voxkiln.runtime.bundle.manifest import Bundle, Details

# Keys of a manifest's details: what the precision stage did, and what each check measured on target u16.
REDUCTION, SIMULATED = "reduction", "u16"
# In dB of log-mel distance. A Kokoro that fp16 has ruined is at 3.6.
LARGEST_BUDGET_DB = 3.0
# In dB of SNR, for rewrites that only round differently, and for an approximated function.
SMALLEST_EXACT_SNR_DB, SMALLEST_APPROXIMATE_SNR_DB = 60.0, 25.0
# The tightest and the loosest that integer arithmetic is held to.
INTEGER_LOG_MEL_DB, INTEGER_COSINE = (0.5, 2.0), (0.999, 0.99)
# A card's error may be this many times the simulation's, which lacks the compiler's fusions and lookup tables.
LOG_MEL_ALLOWANCE, COSINE_ALLOWANCE = 2, 10


class _Reduction(BaseModel):
    budget_db: PositiveFloat


class _Reduced(Details):
    reduction: _Reduction


class _Simulated(Details):
    u16: dict[str, float] = {}  # noqa: RUF012 - pydantic copies it


def budget_db(bundle: Bundle) -> float:
    return min(_Reduced.of(bundle).reduction.budget_db, LARGEST_BUDGET_DB)


@dataclass(frozen=True)
class IntegerLimits:
    """Limits for compiled graphs, from what the same check measured on target u16 when they were bundled."""

    simulated: dict[str, float]
    # For a check with no such figure.
    loosest: bool

    @classmethod
    def of(cls, bundle: Bundle, *, loosest: bool = False) -> "IntegerLimits":
        return cls(_Simulated.of(bundle).u16, loosest)

    def log_mel_db(self, check: str) -> float:
        if check not in self.simulated:
            return INTEGER_LOG_MEL_DB[self.loosest]
        return float(np.clip(LOG_MEL_ALLOWANCE * self.simulated[check], *INTEGER_LOG_MEL_DB))

    def cosine(self, check: str) -> float:
        if check not in self.simulated:
            return INTEGER_COSINE[self.loosest]
        return float(np.clip(1 - COSINE_ALLOWANCE * (1 - self.simulated[check]), *INTEGER_COSINE[::-1]))
