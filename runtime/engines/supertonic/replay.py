"""Replay one recorded utterance of the source model on an estimator and a vocoder.

Each step starts from the source's own latent, since a run of steps magnifies rounding. Its change is compared: the
latents would look alike even if the estimator gave zeros.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from voxkiln.runtime.audio.measures import cosine, level_gap_db, log_mel_distance_db, snr_db
from voxkiln.runtime.audio.samples import Audio
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.bundle.probes import Probe, is_of_first_release
from voxkiln.runtime.engines.supertonic.host import Condition, Floats, Host
from voxkiln.runtime.engines.supertonic.layout import STEPS, SupertonicDetails, is_static
from voxkiln.runtime.engines.supertonic.sampling import Estimator, Vocoder, step_snr_db
from voxkiln.runtime.engines.supertonic.styles import Style
from voxkiln.runtime.verification.checks import Check
from voxkiln.runtime.verification.limits import SMALLEST_APPROXIMATE_SNR_DB, SMALLEST_EXACT_SNR_DB, IntegerLimits

# For graphs that are the source's own, on another machine: at most this, and less for a source that rounds worse.
OWN_GRAPHS_SNR_DB = 80.0
# The first release's mark was for the last latent. One step's change is up to this much further from the source's.
CHANGE_DB = 10.0
# Of a whole utterance, from the source's noise.
LARGEST_LOG_MEL_DB = 1.0
# A cosine cannot tell speech from the same speech at a whisper.
LARGEST_LEVEL_ERROR_DB = 1.0
# A simulator takes long over each step.
COMPILED_STEPS = {"first": 0, "last": STEPS - 1}


@dataclass(frozen=True)
class Limits:
    host_db: float
    float_db: float
    integers: IntegerLimits
    # The steps after which a probe has the source's latent.
    stops: tuple[int, ...]

    @classmethod
    def of(cls, bundle: Bundle) -> "Limits":
        details, old = SupertonicDetails.of(bundle), is_of_first_release(bundle)
        own = float(np.clip(details.exact_snr_db or 0, SMALLEST_EXACT_SNR_DB, OWN_GRAPHS_SNR_DB))
        approximate = max((details.erf_snr_db or 0) - CHANGE_DB * old, SMALLEST_APPROXIMATE_SNR_DB)
        stops = (0, 1, STEPS - 1, STEPS) if old else tuple(range(STEPS + 1))
        return cls(own, approximate if is_static(bundle) else own, IntegerLimits.of(bundle, loosest=True), stops)


@dataclass(frozen=True)
class Replay:
    probe: Probe
    target: str
    limits: Limits

    @property
    def condition(self) -> Condition:
        return Condition(self.probe.outputs["text_emb"], self.probe.inputs["style_ttl"])

    def latent(self, steps_done: int) -> Floats:
        return self.probe.outputs[f"latent_{steps_done}"] if steps_done else self.probe.inputs["noise"]

    def host(self, host: Host) -> Iterator[Check]:
        inputs, outputs = self.probe.inputs, self.probe.outputs
        style, ids = Style(inputs["style_ttl"], inputs["style_dp"]), host.indexer.ids(*inputs["text"].tolist())
        if ids != outputs["ids"].tolist():
            yield Check(self._name("text"), self.target, "failed", reason="the text now gives other token ids")
            return
        duration = snr_db(outputs["samples"], np.array(host.samples(ids, style, 1.0)))
        encoding = snr_db(outputs["text_emb"], host.condition(ids, style).text_emb)
        yield self._snr("duration and text encoding", float(np.minimum(duration, encoding)), self.limits.host_db)

    def float_estimator(self, estimator: Estimator) -> Iterator[Check]:
        latents, spans = {step: self.latent(step) for step in self.limits.stops}, pairwise(self.limits.stops)
        scores = [step_snr_db(estimator, self.condition, latents, *span) for span in spans]
        yield self._snr("worst step", float(np.min(scores)), self.limits.float_db)

    def float_vocoder(self, vocoder: Vocoder) -> Iterator[Check]:
        score = snr_db(self.probe.outputs["audio"], vocoder(self.latent(STEPS)))
        yield self._snr("vocoder", score, self.limits.float_db)

    def float_utterance(self, estimator: Estimator, vocoder: Vocoder) -> Iterator[Check]:
        audio = vocoder(estimator.trajectory(self.latent(0), self.condition)[-1])
        yield self._log_mel(f"log-mel after {STEPS} steps", audio, vocoder, LARGEST_LOG_MEL_DB)

    def quantised_estimator(self, estimator: Estimator) -> Iterator[Check]:
        for label, step in COMPILED_STEPS.items():
            before, name = self.latent(step), self._name(f"{label} step cosine")
            expected = self.latent(step + 1) - before
            actual = estimator.advance(before, self.condition, step, STEPS) - before
            limit = self.limits.integers.cosine(name)
            yield Check.at_least(name, self.target, cosine(expected, actual), limit, "cosine with the source")
            yield self._level(f"{label} step", expected, actual)

    def quantised_vocoder(self, vocoder: Vocoder) -> Iterator[Check]:
        audio, part = vocoder(self.latent(STEPS)), "vocoder log-mel"
        yield self._log_mel(part, audio, vocoder, self.limits.integers.log_mel_db(self._name(part)))
        yield self._level("vocoder", self.probe.outputs["audio"], audio)

    def _log_mel(self, part: str, audio: Audio, vocoder: Vocoder, limit: float) -> Check:
        distance = log_mel_distance_db(self.probe.outputs["audio"], audio, vocoder.geometry.sample_rate)
        return Check.at_most(self._name(part), self.target, distance, limit, "dB from the source")

    def _level(self, part: str, expected: Floats, actual: Floats) -> Check:
        level = level_gap_db(expected, actual)
        return Check.at_most(self._name(f"{part} level"), self.target, level, LARGEST_LEVEL_ERROR_DB, "level error, dB")

    def _snr(self, part: str, value: float, limit: float) -> Check:
        return Check.at_least(self._name(part), self.target, value, limit, "SNR against the source, dB")

    def _name(self, part: str) -> str:
        return f"probe {self.probe.name}: {part}"
