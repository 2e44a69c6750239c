"""Speak with a VITS bundle, sentence by sentence, and replay its probes."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from pydantic import Field

from voxkiln.runtime.audio.measures import largest_error, snr_db
from voxkiln.runtime.audio.samples import Audio, silence
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.bundle.onnx_file import read_onnx
from voxkiln.runtime.bundle.probes import Probe, read_probes
from voxkiln.runtime.engines import Engine, Request, TargetPlan
from voxkiln.runtime.engines.vits.noise import NOISE_INPUTS, draw_noise, seeded, with_noise_inputs
from voxkiln.runtime.engines.vits.reader import Reader
from voxkiln.runtime.engines.vits.tiles import Tiled
from voxkiln.runtime.engines.vits.voice import read_voice
from voxkiln.runtime.errors import damaged, unknown
from voxkiln.runtime.targets import Graph, Placement
from voxkiln.runtime.text.inventory import ReadingSettings
from voxkiln.runtime.text.language_codes import without_region
from voxkiln.runtime.verification.checks import Check
from voxkiln.runtime.verification.reduced import DURATIONS, Reducible, ReferenceCase

MODEL, CONFIG = "model.onnx", "model.onnx.json"
SMALLEST_SNR_DB = 65.0
LARGEST_STREAMING_ERROR = 1e-4


class VitsSettings(ReadingSettings):
    noise_scale: float | None = Field(None, ge=0, le=2)
    noise_w: float | None = Field(None, ge=0, le=2)
    sentence_pause: float = Field(0.2, ge=0, le=10)


def graph_inputs(ids: Sequence[int], scales: Sequence[float], speaker: int | None) -> dict[str, NDArray[Any]]:
    """Piper's inputs. The scales are noise, length and duration noise."""
    inputs: dict[str, NDArray[Any]] = {
        "input": np.array([ids], np.int64),
        "input_lengths": np.array([len(ids)], np.int64),
        "scales": np.array(scales, np.float32),
    }
    return inputs if speaker is None else inputs | {"sid": np.array([speaker], np.int64)}


def _with_noise(probe: Probe) -> dict[str, NDArray[Any]]:
    """Inputs for the seeded graph. A probe that has no noise of its own scales this to nothing."""
    return draw_noise(np.random.default_rng(0), probe.inputs["input"].size) | dict(probe.inputs)


class VitsEngine(Engine[VitsSettings], Reducible):
    settings_type = VitsSettings

    def __init__(self, bundle: Bundle, placement: Placement) -> None:
        super().__init__(bundle, placement)
        self._model = bundle.file(MODEL)
        self._voice = read_voice(bundle.file(CONFIG))
        if self._voice.sample_rate != bundle.manifest.sample_rate:
            raise damaged(bundle.folder, f"{CONFIG} and the manifest give different sample rates")
        self._reader = Reader(self._voice)

    @classmethod
    def plan(cls, bundle: Bundle) -> TargetPlan:
        return TargetPlan(default="cpu", made_for=("cpu",), on_request=("cuda",))

    @property
    def voices(self) -> list[str]:
        ids, default = self._voice.speakers, self._voice.default_speaker
        return sorted(ids, key=lambda name: (ids[name] != default, ids[name])) or ["default"]

    @property
    def languages(self) -> list[str]:
        return [self._voice.language]

    @cached_property
    def _shipped(self) -> Graph:
        return self.placement.open("model", self._model)

    @cached_property
    def _seeded(self) -> Graph:
        return self.placement.open("model", with_noise_inputs(self._model))

    @cached_property
    def _tiled(self) -> Tiled | None:
        return Tiled.open(read_onnx(self._model), self._model, self.placement)

    def stream(self, request: Request[VitsSettings]) -> Iterator[Audio]:
        voice, settings = self._voice, request.settings
        if request.language and without_region(request.language) != without_region(voice.language):
            raise unknown("language", request.language, self.languages)
        speaker = self._speaker(request.voice)
        scales = (
            voice.noise_scale if settings.noise_scale is None else settings.noise_scale,
            voice.length_scale / request.speed,
            voice.noise_w if settings.noise_w is None else settings.noise_w,
        )
        generator = np.random.default_rng(request.seed)
        for index, ids in enumerate(self._reader.pieces(request.text, settings)):
            inputs = graph_inputs(ids, scales, speaker)
            if self._tiled or request.seed is not None:
                inputs |= draw_noise(generator, len(ids))
            pieces = self._tiled.stream(inputs) if self._tiled else iter([self._run(inputs)])
            yield np.concatenate([silence(settings.sentence_pause if index else 0, voice.sample_rate), next(pieces)])
            yield from pieces

    def checks(self) -> Iterator[Check]:
        probes = list(read_probes(self.bundle, "model"))
        yield from map(self._replay, probes) if self.bundle.manifest.precision == "fp32" else self.reduced_checks()
        if self._tiled:
            yield self._streaming_check(self._tiled, max(probes, key=lambda probe: probe.outputs["output"].size))
        yield self._reader.check(self.bundle.manifest.details)

    @classmethod
    def probed_speech(cls, bundle: Bundle) -> dict[str, Audio]:
        # The runs through the alphabet are not speech.
        probes = (probe for probe in read_probes(bundle, "model") if not probe.name.startswith("symbols"))
        return {probe.name: probe.outputs["output"] for probe in probes}

    @property
    def model_file(self) -> Path:
        return self._model

    def cases(self) -> list[ReferenceCase]:
        probes = sorted(read_probes(self.bundle, "model"), key=lambda probe: probe.name != "sentence")
        return [
            ReferenceCase(f"probe {p.name}", {**_with_noise(p), DURATIONS: p.outputs[DURATIONS]}, p.outputs["output"])
            for p in probes
        ]

    def repeatable(self, model: onnx.ModelProto) -> onnx.ModelProto:
        return super().repeatable(seeded(model, self._model))

    def _replay(self, probe: Probe) -> Check:
        name, target = f"probe {probe.name}", self.placement.name
        expected, actual = probe.outputs["output"], self._run(dict(probe.inputs))
        if len(actual) != len(expected):
            reason = f"{len(actual)} samples where the source model gave {len(expected)}"
            return Check(name, target, "failed", reason=reason)
        return Check.at_least(name, target, snr_db(expected, actual), SMALLEST_SNR_DB, "SNR against the source, dB")

    def _streaming_check(self, tiled: Tiled, probe: Probe) -> Check:
        inputs = _with_noise(probe)
        error = largest_error(self._run(inputs), np.concatenate(list(tiled.stream(inputs))))
        what = "largest difference between tiles and the whole sentence"
        return Check.at_most("streaming", self.placement.name, error, LARGEST_STREAMING_ERROR, what)

    def _run(self, inputs: dict[str, NDArray[Any]]) -> Audio:
        graph = self._seeded if NOISE_INPUTS[0] in inputs else self._shipped
        return graph.run(inputs)["output"].reshape(-1)

    def _speaker(self, name: str | None) -> int | None:
        if name is not None and name not in self.voices:
            raise unknown("voice", name, self.voices)
        return self._voice.speakers[name or self.voices[0]] if self._voice.speakers else None
