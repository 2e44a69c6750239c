"""Speak with a VITS bundle, sentence by sentence."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxkiln.runtime.audio.samples import Audio, silence
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.engines import Engine, Request
from voxkiln.runtime.engines.vits.layout import config_file, graph_specs
from voxkiln.runtime.engines.vits.noise import draw_noise, with_noise_inputs
from voxkiln.runtime.engines.vits.reader import VitsReader, VitsSettings
from voxkiln.runtime.engines.vits.voice import read_voice
from voxkiln.runtime.errors import damaged, unknown
from voxkiln.runtime.placement import Placement

# Each duration is rounded up to whole frames, so this share of a sentence's length does not shrink with the scale.
ROUNDED_SHARE = 0.25
# The fastest speed at which the model loses no words.
FASTEST = 1.2


def graph_inputs(ids: Sequence[int], scales: Sequence[float], speaker: int | None) -> dict[str, NDArray[Any]]:
    """Piper's inputs. The scales are noise, length and duration noise."""
    inputs: dict[str, NDArray[Any]] = {
        "input": np.array([ids], np.int64),
        "input_lengths": np.array([len(ids)], np.int64),
        "scales": np.array(scales, np.float32),
    }
    return inputs if speaker is None else inputs | {"sid": np.array([speaker], np.int64)}


def vits_pace(speed: float) -> tuple[float, float]:
    spoken = min(speed, FASTEST)
    return (1 - ROUNDED_SHARE) / (1 / spoken - ROUNDED_SHARE), speed / spoken


class VitsEngine(Engine[VitsSettings]):
    reader: VitsReader

    def __init__(self, bundle: Bundle, placement: Placement) -> None:
        super().__init__(bundle, placement)
        self.voice = read_voice(bundle.file(config_file(bundle)))
        if self.voice.sample_rate != bundle.manifest.sample_rate:
            raise damaged(bundle.folder, f"{config_file(bundle)} and the manifest give different sample rates")
        self.reader, self._specs = VitsReader(self.voice), graph_specs(bundle)

    def pace(self, speed: float) -> tuple[float, float]:
        return vits_pace(speed)

    def stream(self, request: Request[VitsSettings]) -> Iterator[Audio]:
        voice, settings = self.voice, request.settings
        if request.voice is not None and request.voice not in self.reader.voices:
            raise unknown("voice", request.voice, self.reader.voices)
        speaker = voice.speakers.get(request.voice or self.reader.voices[0])
        scales = (
            voice.noise_scale if settings.noise_scale is None else settings.noise_scale,
            voice.length_scale / request.speed,
            voice.noise_w if settings.noise_w is None else settings.noise_w,
        )
        # A bare voice may draw its noise in a way that cannot be seeded, so its graph is edited only if a seed is set.
        seeded = request.seed is not None or not self.bundle.manifest.details.get("bare")
        for index, ids in enumerate(self.reader.pieces(request.text, settings)):
            chain = self.placement.load_chain(self.bundle, self._specs, with_noise_inputs if seeded else None)
            noise = draw_noise(request.noise, len(ids)) if seeded else {}
            pieces = chain.stream(graph_inputs(ids, scales, speaker) | noise)
            pause = settings.sentence_pause / request.speed if index else 0
            yield np.concatenate([silence(pause, voice.sample_rate), next(pieces)])
            yield from pieces
