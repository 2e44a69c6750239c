"""Replay one recorded utterance of the source model on an estimator and a vocoder."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from voxkiln.runtime.audio.measures import cosine, level_gap_db, snr_db
from voxkiln.runtime.bundle.probes import Probe
from voxkiln.runtime.engines.supertonic.host import Condition, Floats, Host
from voxkiln.runtime.engines.supertonic.layout import STEPS
from voxkiln.runtime.engines.supertonic.sampling import Estimator, Vocoder
from voxkiln.runtime.engines.supertonic.styles import Style
from voxkiln.runtime.verification.checks import Check

# For graphs that are the source's own, on another machine.
SMALLEST_SNR_DB = 80.0
ESTIMATOR_COSINE, VOCODER_COSINE = 0.999, 0.99
# A cosine cannot tell speech from the same speech at a whisper.
LARGEST_LEVEL_ERROR_DB = 1.0
PROBED_STEPS = {"first": 0, "last": STEPS - 1}


@dataclass(frozen=True)
class Replay:
    probe: Probe
    target: str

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
        yield self._snr("duration and text encoding", float(np.minimum(duration, encoding)), SMALLEST_SNR_DB)

    def float_estimator(self, estimator: Estimator, limit_db: float) -> Iterator[Check]:
        actual = estimator.trajectory(self.latent(0), self.condition)[-1]
        yield self._snr(f"latent after {STEPS} steps", snr_db(self.latent(STEPS), actual), limit_db)

    def float_vocoder(self, vocoder: Vocoder, limit_db: float) -> Iterator[Check]:
        yield self._snr("vocoder", snr_db(self.probe.outputs["audio"], vocoder(self.latent(STEPS))), limit_db)

    def quantised_estimator(self, estimator: Estimator) -> Iterator[Check]:
        for name, step in PROBED_STEPS.items():
            before = self.latent(step)
            after = estimator.advance(before, self.condition, step, STEPS)
            # Compare the change. The latents would look alike even if the estimator gave zeros.
            yield from self._quantised(f"{name} step", self.latent(step + 1) - before, after - before, ESTIMATOR_COSINE)

    def quantised_vocoder(self, vocoder: Vocoder) -> Iterator[Check]:
        yield from self._quantised("vocoder", self.probe.outputs["audio"], vocoder(self.latent(STEPS)), VOCODER_COSINE)

    def _quantised(self, part: str, expected: Floats, actual: Floats, limit: float) -> Iterator[Check]:
        likeness, level = cosine(expected, actual), level_gap_db(expected, actual)
        yield Check.at_least(self._name(f"{part} cosine"), self.target, likeness, limit, "cosine with the source")
        yield Check.at_most(self._name(f"{part} level"), self.target, level, LARGEST_LEVEL_ERROR_DB, "level error, dB")

    def _snr(self, part: str, value: float, limit: float) -> Check:
        return Check.at_least(self._name(part), self.target, value, limit, "SNR against the source, dB")

    def _name(self, part: str) -> str:
        return f"probe {self.probe.name}: {part}"
