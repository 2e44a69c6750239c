"""How far a result may be from the source model's, by the kind of output and the arithmetic that made it."""

from dataclasses import dataclass, replace
from typing import Self

from pydantic import BaseModel, PositiveFloat

from voxkiln.runtime.bundle.manifest import Bundle, Details
from voxkiln.runtime.verification.checks import Check

# Keys of a manifest's details: what was done to reduce the precision, and what each check measured on target u16.
REDUCTION, SIMULATED = "reduction", "u16"
# The largest `budget=`, in dB of log-mel distance. A Kokoro that fp16 has ruined is at 3.6.
LARGEST_BUDGET_DB = 3.0
# The lowest SNR that a bundle may state, for rewrites that only round differently and for an approximated function.
SMALLEST_EXACT_SNR_DB, SMALLEST_APPROXIMATE_SNR_DB = 60.0, 25.0


@dataclass(frozen=True)
class Tolerance:
    measure: str
    limit: float
    higher_is_better: bool = False
    # Where a bundle states a tolerance of its own, that counts only between `limit` and this.
    loosest: float | None = None

    def check(self, name: str, target: str | None, value: float, remark: str = "") -> Check:
        compare = Check.at_least if self.higher_is_better else Check.at_most
        return compare(name, target, value, self.limit, self.measure + remark)

    def stated(self, limit: float) -> Self:
        assert self.loosest is not None
        return replace(self, limit=sorted((self.limit, limit, self.loosest))[1])


_SNR, _DB = "SNR against the source, dB", "dB from the source"
_LOGITS = "centred logit error against the source"
# `reduced` is fp16 or int8 within a budget. `program` is another project's speech program, which has its own front
# end, noise and watermark, and so says the same words slightly differently.
TOLERANCES = {
    ("waveform", "fp32"): Tolerance(_SNR, 65.0, higher_is_better=True),
    # The phase of a pulse train is the sum of all its pitch so far, and so of all the rounding in that pitch.
    ("pulses", "fp32"): Tolerance(_SNR, 30.0, higher_is_better=True),
    ("waveform", "reduced"): Tolerance(_DB, 0.0, loosest=LARGEST_BUDGET_DB),
    ("waveform", "u16"): Tolerance(_DB, 0.5, loosest=2.0),
    ("waveform", "program"): Tolerance(f"{_DB}, aligned in time", 3.0),
    # For a waveform whose phase drifts with the slightest rounding, so that only its log-mel spectrum is comparable.
    ("spectrum", "any"): Tolerance(_DB, 1.0),
    # WGSL lets a sine be off by 2⁻¹¹, and a codec's decoder passes through 36 of them.
    ("decoded codes", "any"): Tolerance("largest error over the peak", 5e-3),
    ("seams", "any"): Tolerance("largest difference between tiles and the whole sentence", 1e-4),
    ("level", "any"): Tolerance(_DB, 0.5),
    ("level", "program"): Tolerance(_DB, 3.0),
    ("sampler's level", "u16"): Tolerance("level error, dB", 1.0),
    ("durations", "any"): Tolerance("share of frames gained or lost", 0.06),
    ("durations", "program"): Tolerance("share longer or shorter", 0.25),
    ("latent", "fp32"): Tolerance(_SNR, 80.0, higher_is_better=True, loosest=SMALLEST_EXACT_SNR_DB),
    ("latent", "approximated"): Tolerance(_SNR, 140.0, higher_is_better=True, loosest=SMALLEST_APPROXIMATE_SNR_DB),
    ("latent", "u16"): Tolerance("cosine with the source", 0.999, higher_is_better=True, loosest=0.99),
    # On OmniVoice's published weights, omnivoice.cpp logs a mean logit error of 0.10 for 8 bits and of 0.77 for 4.
    ("logits", "fp32"): Tolerance(_LOGITS, 2e-3),
    ("logits", "fp16"): Tolerance(_LOGITS, 0.2),
    ("chosen tokens", "any"): Tolerance("error in the log probability of the guided choice", 0.01),
    # A near tie in one codebook changes that frame's later codes too.
    ("codes", "any"): Tolerance("share of codes equal to the source's", 0.9, higher_is_better=True),
    # The error is a share of the row's size. Eight bits cost about a hundredth.
    ("table", "any"): Tolerance("error against the source", 0.1),
}
# A card's error may be this many times the simulation's, which lacks the compiler's fusions and lookup tables.
_CARD_ALLOWANCE = {"waveform": 2, "latent": 10}


class _Reduction(BaseModel):
    budget_db: PositiveFloat


class _Reduced(Details):
    reduction: _Reduction


class _Simulated(Details):
    u16: dict[str, float] = {}  # noqa: RUF012 - pydantic copies it


def budget_of(bundle: Bundle) -> Tolerance:
    """The tolerance of a waveform in reduced precision, which is the `budget=` that the bundle was built with."""
    return TOLERANCES["waveform", "reduced"].stated(_Reduced.of(bundle).reduction.budget_db)


def on_a_card(bundle: Bundle, output: str, check: str, *, loosest_by_default: bool = False) -> Tolerance:
    """The tolerance in U16 arithmetic, from what this check measured on target u16 when the bundle was compiled."""
    tolerance, simulated = TOLERANCES[output, "u16"], _Simulated.of(bundle).u16.get(check)
    if simulated is None:
        return tolerance.stated(tolerance.loosest or 0) if loosest_by_default else tolerance
    # A perfect cosine is 1, and a perfect distance is 0.
    perfect = float(tolerance.higher_is_better)
    return tolerance.stated(perfect + _CARD_ALLOWANCE[output] * (simulated - perfect))
