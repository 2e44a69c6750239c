"""The gate on a whole conversion: static graphs against the source, from an almost empty bucket to a full one."""

from dataclasses import dataclass
from itertools import cycle, islice

import numpy as np

from voxkiln.export.supertonic.source import Source
from voxkiln.export.supertonic.utterances import PROBE_SENTENCES
from voxkiln.runtime.audio.measures import snr_db
from voxkiln.runtime.audio.samples import Audio
from voxkiln.runtime.console import note, progress
from voxkiln.runtime.engines.supertonic.host import Condition, Floats
from voxkiln.runtime.engines.supertonic.layout import STEPS, Bucket
from voxkiln.runtime.engines.supertonic.sampling import Estimator, Vocoder
from voxkiln.runtime.errors import CheckFailed
from voxkiln.runtime.verification.checks import Check


def lengths(bucket: Bucket) -> list[tuple[int, int]]:
    """Pairs of tokens and frames. A full bucket alone would pass with no padding handled at all."""
    tokens, frames = bucket
    return [(10, 1), (tokens - 1, 5), (tokens // 2, frames * 5 // 12), (tokens // 3, frames - 1), (tokens, frames)]


def real_condition(source: Source, tokens: int) -> Condition:
    ids = source.host.indexer.ids(" ".join(PROBE_SENTENCES["en"]), "en")
    return source.host.condition(list(islice(cycle(ids), tokens)), source.style(source.voices[0]))


@dataclass(frozen=True)
class ParityCase:
    condition: Condition
    noise: Floats
    latent: Floats
    audio: Audio


class Parity:
    def __init__(self, source: Source, bucket: Bucket) -> None:
        self._bucket = bucket
        self.cases = []
        generator = np.random.default_rng(0)
        for tokens, frames in lengths(bucket):
            condition, noise = real_condition(source, tokens), source.host.geometry.noise(generator, frames)
            latent = source.estimator.trajectory(noise, condition)[-1]
            self.cases.append(ParityCase(condition, noise, latent, source.vocoder(latent)))

    def estimator(self, estimator: Estimator, stage: str, limit_db: float) -> Check:
        cases = progress(self.cases, f"comparing {self._bucket.estimator}", len(self.cases))
        scores = [snr_db(case.latent, estimator.trajectory(case.noise, case.condition)[-1]) for case in cases]
        return self._gate(f"{self._bucket.estimator} {stage}", f"latent after {STEPS} steps", scores, limit_db)

    def vocoder(self, vocoder: Vocoder, stage: str, limit_db: float) -> Check:
        scores = [snr_db(case.audio, vocoder(case.latent)) for case in self.cases]
        return self._gate(f"{self._bucket.vocoder} {stage}", "waveform", scores, limit_db)

    def _gate(self, name: str, what: str, scores: list[float], limit_db: float) -> Check:
        each = ", ".join(
            f"{score:.1f} at {case.noise.shape[-1]}" for score, case in zip(scores, self.cases, strict=True)
        )
        reason = f"SNR of the {what} against the source, dB: {each} frames"
        check = Check.at_least(name, None, float(np.min(scores)), limit_db, reason)
        if check.status == "failed":
            raise CheckFailed(f"{name} is below {limit_db:g} dB. {reason}.")
        note(f"  {name}: {min(scores):.0f} to {max(scores):.0f} dB against the source")
        return check
