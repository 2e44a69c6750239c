"""Replay one recorded utterance of the source model on an estimator and a vocoder.

Each step starts from the source's own latent, since a run of steps magnifies rounding. What is compared is the
change that a step makes, because the latents themselves would look alike even if the estimator gave zeros.
"""

from collections.abc import Iterator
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
from voxkiln.runtime.verification.tolerances import TOLERANCES, on_a_card

# The first release stated its tolerance for the last latent. The SNR of one step's change is up to this much lower.
CHANGE_DB = 10.0
# Only these steps are replayed in integers, because a simulator is slow.
COMPILED_STEPS = {"first": 0, "last": STEPS - 1}


class Replay:
    def __init__(self, bundle: Bundle, probe: Probe, target: str) -> None:
        self.bundle, self.probe, self.target = bundle, probe, target
        details, old = SupertonicDetails.of(bundle), is_of_first_release(bundle)
        self._exact = TOLERANCES["latent", "fp32"].stated(details.exact_snr_db or 0)
        approximated = TOLERANCES["latent", "approximated"].stated((details.erf_snr_db or 0) - CHANGE_DB * old)
        self._float = approximated if is_static(bundle) else self._exact
        # The steps after which a probe has the source's latent.
        self._stops = (0, 1, STEPS - 1, STEPS) if old else range(STEPS + 1)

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
        yield self._exact.check(self._name("duration and text encoding"), self.target, np.minimum(duration, encoding))

    def float_estimator(self, estimator: Estimator) -> Iterator[Check]:
        latents = {step: self.latent(step) for step in self._stops}
        scores = [step_snr_db(estimator, self.condition, latents, *span) for span in pairwise(self._stops)]
        yield self._float.check(self._name("worst step"), self.target, np.min(scores))

    def float_vocoder(self, vocoder: Vocoder) -> Iterator[Check]:
        score = snr_db(self.probe.outputs["audio"], vocoder(self.latent(STEPS)))
        yield self._float.check(self._name("vocoder"), self.target, score)

    def float_utterance(self, estimator: Estimator, vocoder: Vocoder) -> Iterator[Check]:
        distance = self._log_mel_db(vocoder(estimator.trajectory(self.latent(0), self.condition)[-1]))
        yield TOLERANCES["spectrum", "any"].check(self._name(f"log-mel after {STEPS} steps"), self.target, distance)

    def quantised_estimator(self, estimator: Estimator) -> Iterator[Check]:
        for label, step in COMPILED_STEPS.items():
            before = self.latent(step)
            expected = self.latent(step + 1) - before
            actual = estimator.advance(before, self.condition, step, STEPS) - before
            yield self._on_a_card("latent", f"{label} step cosine", cosine(expected, actual))
            yield self._level(f"{label} step", expected, actual)

    def quantised_vocoder(self, vocoder: Vocoder) -> Iterator[Check]:
        audio = vocoder(self.latent(STEPS))
        yield self._on_a_card("waveform", "vocoder log-mel", self._log_mel_db(audio))
        yield self._level("vocoder", self.probe.outputs["audio"], audio)

    def _log_mel_db(self, audio: Audio) -> float:
        return log_mel_distance_db(self.probe.outputs["audio"], audio, self.bundle.manifest.sample_rate)

    def _on_a_card(self, output: str, part: str, value: float) -> Check:
        name = self._name(part)
        return on_a_card(self.bundle, output, name, loosest_by_default=True).check(name, self.target, value)

    def _level(self, part: str, expected: Floats, actual: Floats) -> Check:
        """A cosine cannot tell speech from the same speech at a whisper, so the level is checked too."""
        gap = level_gap_db(expected, actual)
        return TOLERANCES["sampler's level", "u16"].check(self._name(f"{part} level"), self.target, gap)

    def _name(self, part: str) -> str:
        return f"probe {self.probe.name}: {part}"
