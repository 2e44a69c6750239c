"""Speak with a VITS bundle, sentence by sentence."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxkiln.runtime.audio.samples import Audio, silence
from voxkiln.runtime.bundle.durations import can_give_durations
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.bundle.onnx_file import read_onnx
from voxkiln.runtime.engines import Engine, Request
from voxkiln.runtime.engines.vits.layout import config_file, graph_specs, hop_length
from voxkiln.runtime.engines.vits.noise import draw_noise, with_noise_inputs
from voxkiln.runtime.engines.vits.reader import VitsReader, VitsSettings
from voxkiln.runtime.engines.vits.voice import read_voice
from voxkiln.runtime.errors import damaged, unknown
from voxkiln.runtime.placement import Placement
from voxkiln.runtime.words import TimedSymbols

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


def symbol_edges(durations: NDArray[np.float64]) -> NDArray[np.float64]:
    """Every other id is a blank. It holds the passage from one sound to the next, so each of the two gets half.

    The first blank may hold a silence as well, so the first symbol gets no more of it than its own length.
    """
    ends, blanks = np.cumsum(durations)[1::2], durations[1::2]
    return np.asarray(ends - np.append(min(blanks[0] / 2, durations[2]), blanks[1:] / 2))


class VitsEngine(Engine[VitsSettings]):
    reader: VitsReader
    # Its level varies by several dB from one sentence to the next.
    sentences_to_measure = 8

    def __init__(self, bundle: Bundle, placement: Placement) -> None:
        super().__init__(bundle, placement)
        self.voice = read_voice(bundle.file(config_file(bundle)))
        if self.voice.sample_rate != bundle.manifest.sample_rate:
            raise damaged(bundle.folder, f"{config_file(bundle)} and the manifest give different sample rates")
        self.reader, self._specs = VitsReader(self.voice), graph_specs(bundle)
        self._is_bare, self._hop = bool(bundle.manifest.details.get("bare")), hop_length(bundle)

    def pace(self, speed: float) -> tuple[float, float]:
        return vits_pace(speed)

    @cached_property
    def gives_durations(self) -> bool:
        return not self._is_bare or can_give_durations(read_onnx(self.bundle.file(self._specs[0].file)))

    def sentence_pause(self, request: Request[VitsSettings]) -> float:
        return request.settings.sentence_pause / request.speed

    def stream(self, request: Request[VitsSettings]) -> Iterator[Audio | TimedSymbols]:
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
        # One that runs on the kernels has shown that it can be.
        seeded = request.seed is not None or not self._is_bare or self.placement.graph_target("model").has_own_kernels
        for index, symbols in enumerate(self.reader.pieces(request.text, settings)):
            ids = voice.ids(symbols)
            chain = self.placement.load_timed_chain(self.bundle, self._specs, with_noise_inputs if seeded else None)
            noise = draw_noise(request.noise, len(ids)) if seeded else {}
            durations, pieces = chain.timed_stream(graph_inputs(ids, scales, speaker) | noise, self._hop)
            pause = silence(self.sentence_pause(request) if index else 0, voice.sample_rate)
            if durations is not None:
                yield TimedSymbols(voice.known(symbols), len(pause) + symbol_edges(durations))
            yield np.concatenate([pause, next(pieces)])
            yield from pieces
