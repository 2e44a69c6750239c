"""Tolerances for a conversion, from how far float32 rounding alone moves the model that is being converted.

Trained weights magnify rounding more than random ones do, so no fixed figure suits both.
"""

from dataclasses import dataclass

import numpy as np

from voxkiln.export.supertonic.source import Source
from voxkiln.export.supertonic.utterances import real_condition
from voxkiln.runtime.audio.measures import snr_db
from voxkiln.runtime.engines.supertonic.host import Condition, Floats
from voxkiln.runtime.engines.supertonic.layout import STEPS, Bucket
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.verification.tolerances import SMALLEST_APPROXIMATE_SNR_DB, SMALLEST_EXACT_SNR_DB

MEASURED_ON = Bucket(tokens=48, frames=40)
# An exact rewrite may err ten times as much as the source's rounding. The approximated Erf is about 50 dB coarser than
# float32, and gets the same room.
EXACT_MARGIN_DB, ERF_MARGIN_DB = 20, 70
# A tighter tolerance than these would only fail on another processor's rounding.
HIGHEST_EXACT_DB, HIGHEST_ERF_DB = 100, 60


@dataclass(frozen=True)
class RewriteTolerances:
    rounding_snr_db: float
    exact_snr_db: float
    erf_snr_db: float

    @classmethod
    def of(
        cls, source: Source, exact_snr_db: float | None = None, erf_snr_db: float | None = None
    ) -> "RewriteTolerances":
        noise = float(np.floor(rounding_snr_db(source)))
        exact = np.clip(noise - EXACT_MARGIN_DB, SMALLEST_EXACT_SNR_DB, HIGHEST_EXACT_DB)
        erf = np.clip(noise - ERF_MARGIN_DB, SMALLEST_APPROXIMATE_SNR_DB, HIGHEST_ERF_DB)
        return cls(noise, exact_snr_db or float(exact), erf_snr_db or float(erf))


def rounding_snr_db(source: Source) -> float:
    """The lowest SNR of any step or the vocoder. With every input moved by its last bit, each layer rounds anew."""
    generator = np.random.default_rng(0)

    def nudged(values: Floats) -> Floats:
        directions = generator.choice(np.array([-np.inf, np.inf], np.float32), values.shape)
        return np.asarray(np.nextafter(values, directions))

    condition = real_condition(source, MEASURED_ON.tokens)
    latents = source.estimator.trajectory(source.host.geometry.noise(generator, MEASURED_ON.frames), condition)
    scores = [snr_db(source.vocoder(latents[-1]), source.vocoder(nudged(latents[-1])))]
    for step in range(STEPS):
        start, other = nudged(latents[step]), Condition(nudged(condition.text_emb), nudged(condition.style_ttl))
        change = source.estimator.advance(start, other, step, STEPS) - start
        scores.append(snr_db(latents[step + 1] - latents[step], change))
    if not np.isfinite(scores).all():
        raise InputError("The source model itself gives values that are not finite. Check its weights and voices.")
    return min(scores)
