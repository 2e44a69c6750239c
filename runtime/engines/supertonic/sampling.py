"""From noise to a waveform. Callers see true lengths, whether or not a graph is padded to a bucket."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from voxkiln.runtime.audio.measures import snr_db
from voxkiln.runtime.audio.samples import Audio
from voxkiln.runtime.bundle.probes import Tensors
from voxkiln.runtime.engines.supertonic.host import Condition, Floats, Geometry
from voxkiln.runtime.engines.supertonic.layout import STEPS, Bucket
from voxkiln.runtime.targets import Graph


def padded(tensor: Floats, length: int) -> Floats:
    return np.pad(tensor, [(0, 0), (0, 0), (0, length - tensor.shape[-1])])


def mask(valid: int, length: int) -> Floats:
    return padded(np.ones((1, 1, valid), np.float32), length)


def last_frame(valid: int, length: int) -> Floats:
    return np.eye(length, 1, 1 - valid, np.float32)


def estimator_inputs(latent: Floats, condition: Condition, bucket: Bucket | None = None) -> dict[str, Floats]:
    """The inputs that the dynamic and the static estimator share."""
    tokens, frames = bucket or (condition.tokens, latent.shape[-1])
    return {
        "noisy_latent": padded(latent, frames),
        "text_emb": padded(condition.text_emb, tokens),
        "style_ttl": condition.style_ttl,
        "latent_mask": mask(latent.shape[-1], frames),
        "text_mask": mask(condition.tokens, tokens),
    }


def step_inputs(step: int, steps: int) -> dict[str, Floats]:
    return {"current_step": np.array([step], np.float32), "total_step": np.array([steps], np.float32)}


@dataclass(frozen=True)
class BucketFeeds:
    """The static estimator's inputs, with the parts that the host computes for it."""

    bucket: Bucket
    rotary: Graph
    time_table: Floats

    def __call__(self, latent: Floats, condition: Condition, step: int) -> Tensors:
        inputs = estimator_inputs(latent, condition, self.bucket)
        return {
            **inputs,
            "time_emb": self.time_table[step],
            **self.rotary.run({name: inputs[name] for name in ("latent_mask", "text_mask")}),
            "lat_last": last_frame(latent.shape[-1], self.bucket.frames),
        }


def vocoder_feeds(latent: Floats, frames: int, geometry: Geometry) -> Tensors:
    valid, length = latent.shape[-1] * geometry.stacking, frames * geometry.stacking
    return {"latent": padded(latent, frames), "voc_mask": mask(valid, length), "voc_last": last_frame(valid, length)}


class Estimator(ABC):
    @abstractmethod
    def advance(self, latent: Floats, condition: Condition, step: int, steps: int) -> Floats:
        """The latent after one Euler step."""

    def trajectory(self, noise: Floats, condition: Condition, steps: int = STEPS) -> list[Floats]:
        """The noise, then the latent after each step."""
        latents = [noise]
        for step in range(steps):
            latents.append(self.advance(latents[-1], condition, step, steps))
        return latents


def step_snr_db(
    estimator: Estimator, condition: Condition, latents: Mapping[int, Floats], start: int, end: int
) -> float:
    """The SNR of the change from step `start` to step `end`. `latents` are the source's, keyed by the steps done."""
    latent = latents[start]
    for step in range(start, end):
        latent = estimator.advance(latent, condition, step, STEPS)
    return snr_db(latents[end] - latents[start], latent - latents[start])


@dataclass(frozen=True)
class DynamicEstimator(Estimator):
    graph: Graph

    def advance(self, latent: Floats, condition: Condition, step: int, steps: int) -> Floats:
        return _only(self.graph.run(estimator_inputs(latent, condition) | step_inputs(step, steps)))


@dataclass(frozen=True)
class StaticEstimator(Estimator):
    graph: Graph
    feeds: BucketFeeds

    def advance(self, latent: Floats, condition: Condition, step: int, steps: int) -> Floats:
        velocity = _only(self.graph.run(self.feeds(latent, condition, step)))
        # The Euler update runs on the host, so that the latent is not quantised again at every step.
        return latent + velocity[..., : latent.shape[-1]] / np.float32(steps)


@dataclass(frozen=True)
class Vocoder:
    graph: Graph
    geometry: Geometry
    # None for the dynamic graph.
    frames: int | None = None

    def __call__(self, latent: Floats) -> Audio:
        inputs = vocoder_feeds(latent, self.frames, self.geometry) if self.frames else {"latent": latent}
        return _only(self.graph.run(inputs)).reshape(-1)[: latent.shape[-1] * self.geometry.samples_per_frame]


def _only(outputs: Tensors) -> Floats:
    """The graph's one output. It is taken by position, since a model compiled elsewhere may give it another name."""
    return next(iter(outputs.values()))
