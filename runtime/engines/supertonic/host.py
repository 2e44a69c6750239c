"""The small graphs that always run on the host, at the text's true length."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxkiln.runtime.engines.supertonic import layout
from voxkiln.runtime.engines.supertonic.layout import Bucket
from voxkiln.runtime.engines.supertonic.splitting import Load
from voxkiln.runtime.engines.supertonic.styles import Style
from voxkiln.runtime.engines.supertonic.text import Indexer
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.storage import read_json
from voxkiln.runtime.targets import Graph

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Geometry:
    sample_rate: int
    # One latent frame stacks this many vocoder frames.
    stacking: int
    samples_per_frame: int
    channels: int

    @classmethod
    def read(cls, path: Path) -> "Geometry":
        config = read_json(path)
        try:
            codec, latent = config["ae"], config["ttl"]
            stacking = int(latent["chunk_compress_factor"])
            samples, channels = int(codec["base_chunk_size"]) * stacking, int(latent["latent_dim"]) * stacking
            return cls(int(codec["sample_rate"]), stacking, samples, channels)
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path} is not Supertonic's tts.json ({error!r}). Copy it again.") from None

    def frames(self, samples: int) -> int:
        return math.ceil(samples / self.samples_per_frame)

    def noise(self, generator: np.random.Generator, frames: int) -> Floats:
        return generator.standard_normal((1, self.channels, frames), np.float32)


@dataclass(frozen=True)
class Condition:
    """The estimator's inputs that stay the same at every step."""

    text_emb: Floats
    style_ttl: Floats

    @property
    def tokens(self) -> int:
        return int(self.text_emb.shape[-1])


class Host:
    def __init__(self, file: Callable[[str], Path], open_graph: Callable[[Path], Graph]) -> None:
        self._file, self._open = file, open_graph
        self.geometry = Geometry.read(file(layout.CONFIG))
        self.indexer = Indexer(file(layout.INDEXER))

    @cached_property
    def _duration_predictor(self) -> Graph:
        return self._open(self._file(layout.DURATION_PREDICTOR))

    @cached_property
    def _text_encoder(self) -> Graph:
        return self._open(self._file(layout.TEXT_ENCODER))

    def samples(self, ids: Sequence[int], style: Style, speed: float) -> int:
        """The speech's length in samples. The arithmetic is in float32, as the makers' is."""
        seconds = self._duration_predictor.run(_text_inputs(ids) | {"style_dp": style.dp})["duration"].reshape(-1)
        samples = (seconds / speed * self.geometry.sample_rate)[0]
        if not np.isfinite(samples) or samples < 1:
            raise InputError(f"The model gives this text a length of {seconds[0]} s. Check the voice's style_dp.")
        return int(samples)

    def condition(self, ids: Sequence[int], style: Style) -> Condition:
        return Condition(self._text_encoder.run(_text_inputs(ids) | {"style_ttl": style.ttl})["text_emb"], style.ttl)

    def load(self, buckets: Sequence[Bucket], language: str, style: Style, speed: float) -> Load:
        """A function that says how full a text makes the bucket with most room for it."""
        most_tokens = max(bucket.tokens for bucket in buckets)

        def measure(text: str) -> float:
            ids = self.indexer.ids(text, language)
            # The predictor's cost is quadratic, so it never sees text that is too long anyway.
            if len(ids) > most_tokens:
                return len(ids) / most_tokens
            frames = self.geometry.frames(self.samples(ids, style, speed))
            return min(bucket.load(len(ids), frames) for bucket in buckets)

        return measure


def _text_inputs(ids: Sequence[int]) -> dict[str, NDArray[Any]]:
    return {"text_ids": np.array([ids], np.int64), "text_mask": np.ones((1, 1, len(ids)), np.float32)}
