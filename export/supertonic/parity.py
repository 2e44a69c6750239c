"""Compare the static graphs with the source, on inputs from an almost empty bucket to a full one."""

from dataclasses import dataclass

import numpy as np

from voxkiln.export.supertonic.source import Source
from voxkiln.export.supertonic.utterances import real_condition
from voxkiln.runtime.audio.measures import log_mel_distance_db, snr_db
from voxkiln.runtime.audio.samples import Audio
from voxkiln.runtime.console import note, progress
from voxkiln.runtime.engines.supertonic.host import Condition, Floats
from voxkiln.runtime.engines.supertonic.layout import STEPS, Bucket
from voxkiln.runtime.engines.supertonic.sampling import Estimator, Vocoder, step_snr_db
from voxkiln.runtime.errors import CheckFailed
from voxkiln.runtime.verification.checks import Check
from voxkiln.runtime.verification.tolerances import TOLERANCES


def lengths(bucket: Bucket) -> list[tuple[int, int]]:
    """The (tokens, frames) pairs to test. A full bucket alone would pass even if padding were mishandled."""
    tokens, frames = bucket
    return [(10, 1), (tokens - 1, 5), (tokens // 2, frames * 5 // 12), (tokens // 3, frames - 1), (tokens, frames)]


@dataclass(frozen=True)
class ParityCase:
    condition: Condition
    # The source's latents, keyed by the number of steps done.
    latents: dict[int, Floats]
    audio: Audio


class Parity:
    def __init__(self, source: Source, bucket: Bucket) -> None:
        self._bucket = bucket
        self.cases = []
        generator = np.random.default_rng(0)
        for tokens, frames in lengths(bucket):
            condition, noise = real_condition(source, tokens), source.host.geometry.noise(generator, frames)
            latents = source.estimator.trajectory(noise, condition)
            self.cases.append(ParityCase(condition, dict(enumerate(latents)), source.vocoder(latents[-1])))

    def estimator(self, estimator: Estimator, stage: str, tolerance_db: float) -> Check:
        scores = [
            np.min([step_snr_db(estimator, case.condition, case.latents, step, step + 1) for step in range(STEPS)])
            for case in progress(self.cases, f"comparing {self._bucket.estimator}", len(self.cases))
        ]
        return self._require_snr(f"{self._bucket.estimator} {stage}", f"worst of {STEPS} steps", scores, tolerance_db)

    def vocoder(self, vocoder: Vocoder, stage: str, tolerance_db: float) -> Check:
        scores = [snr_db(case.audio, vocoder(case.latents[STEPS])) for case in self.cases]
        return self._require_snr(f"{self._bucket.vocoder} {stage}", "waveform", scores, tolerance_db)

    def utterance(self, estimator: Estimator, vocoder: Vocoder) -> Check:
        """Check the final sound, in which the errors of all the steps and of the vocoder have accumulated."""
        case = self.cases[-1]
        audio = vocoder(estimator.trajectory(case.latents[0], case.condition)[-1])
        distance = log_mel_distance_db(case.audio, audio, vocoder.geometry.sample_rate)
        name = f"{self._bucket} log-mel after {STEPS} steps"
        if (check := TOLERANCES["spectrum", "any"].check(name, None, distance)).status == "failed":
            raise CheckFailed(f"{name} is {distance:.2f} dB from the source, over {check.limit:g}. Use format=onnx.")
        return check

    def _require_snr(self, name: str, what: str, scores: list[float], tolerance_db: float) -> Check:
        pairs = zip(scores, self.cases, strict=True)
        each = ", ".join(f"{score:.1f} at {case.latents[0].shape[-1]}" for score, case in pairs)
        reason = f"SNR of the {what} against the source, dB: {each} frames"
        check = Check.at_least(name, None, float(np.min(scores)), tolerance_db, reason)
        if check.status == "failed":
            raise CheckFailed(f"{name} is below {tolerance_db:g} dB. {reason}.")
        note(f"  {name}: {min(scores):.0f} to {max(scores):.0f} dB against the source")
        return check
