"""Real synthesis with the source model, and the probes that record it. The sentences are model-written."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle, islice

import numpy as np

from voxkiln.export.supertonic.source import Source
from voxkiln.runtime.bundle.probes import Probe
from voxkiln.runtime.engines.supertonic.host import Condition, Floats
from voxkiln.runtime.engines.supertonic.layout import STEPS, Bucket
from voxkiln.runtime.engines.supertonic.splitting import split_text
from voxkiln.runtime.engines.supertonic.styles import Style

# These sentences are kept out of calibration, so that the probes test unseen text.
PROBE_SENTENCES = {
    "en": ("Nobody had told the new pilot about the fog.", "She landed anyway, and asked for a cup of tea."),
    "ko": ("주방에서 고소한 냄새가 나요.", "누가 벌써 저녁을 준비하고 있나 봐요."),
}


@dataclass(frozen=True)
class SourceUtterance:
    text: str
    language: str
    style: Style
    ids: list[int]
    samples: int
    condition: Condition
    # The noise, then the latent after each step.
    latents: list[Floats]


def real_condition(source: Source, tokens: int) -> Condition:
    ids = source.host.indexer.ids(" ".join(PROBE_SENTENCES["en"]), "en")
    return source.host.condition(list(islice(cycle(ids), tokens)), source.style(source.voices[0]))


def probes(source: Source, bucket: Bucket) -> Iterator[Probe]:
    """Two probes: one leaves a third of the bucket empty, where padding faults show, and one fills the bucket."""
    partial = Bucket(max(24, bucket.tokens * 2 // 3), max(24, bucket.frames * 2 // 3))
    for name, language, voice, limit in (("partial", "ko", 0, partial), ("full", "en", -1, bucket)):
        text = " ".join(islice(cycle(PROBE_SENTENCES[language]), bucket.tokens // 12))
        said = speak(source, text, language, source.voices[voice], limit, seed=1000 + bucket.frames)
        inputs = {
            "text": np.array([said.text, language]),
            "style_ttl": said.style.ttl,
            "style_dp": said.style.dp,
            "noise": said.latents[0],
        }
        outputs = {
            "ids": np.array(said.ids),
            "samples": np.array(said.samples),
            "text_emb": said.condition.text_emb,
            **{f"latent_{step}": said.latents[step] for step in range(1, STEPS + 1)},
            "audio": source.vocoder(said.latents[STEPS]),
        }
        yield Probe(f"{bucket}-{name}", inputs, outputs)


def speak(source: Source, text: str, language: str, voice: str, limit: Bucket, seed: int) -> SourceUtterance:
    """Synthesise as much of the start of `text` as fits in `limit`."""
    host, style = source.host, source.style(voice)
    piece = next(split_text(text, host.load([limit], language, style, 1.0)))
    ids = host.indexer.ids(piece, language)
    samples, condition = host.samples(ids, style, 1.0), host.condition(ids, style)
    noise = host.geometry.noise(np.random.default_rng(seed), host.geometry.frames(samples))
    return SourceUtterance(
        piece, language, style, ids, samples, condition, source.estimator.trajectory(noise, condition)
    )
