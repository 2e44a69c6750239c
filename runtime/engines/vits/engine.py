"""Speak with a VITS bundle, sentence by sentence, and replay its probes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import cycle, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from voxkiln.runtime.audio.measures import largest_error, snr_db
from voxkiln.runtime.audio.samples import Audio, silence
from voxkiln.runtime.bundle.graph_spec import GraphSpec
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.bundle.onnx_file import read_onnx
from voxkiln.runtime.bundle.probes import Probe, Tensors, read_probes
from voxkiln.runtime.engines import Engine, Line, Lowerable, Request
from voxkiln.runtime.engines.vits import description
from voxkiln.runtime.engines.vits.babble import babble
from voxkiln.runtime.engines.vits.layout import (
    DECODER,
    FRONT,
    LATENTS,
    SPEAKER,
    config_file,
    decoder_spec,
    is_split,
    main_graph,
)
from voxkiln.runtime.engines.vits.noise import NOISE_INPUTS, draw_noise, seeded, with_noise_inputs
from voxkiln.runtime.engines.vits.reader import Reader
from voxkiln.runtime.engines.vits.tiles import Part, Tiled
from voxkiln.runtime.engines.vits.voice import read_voice
from voxkiln.runtime.errors import InputError, damaged, unknown
from voxkiln.runtime.placement import Placement
from voxkiln.runtime.targets import Cut, Graph
from voxkiln.runtime.text.inventory import ReadingSettings
from voxkiln.runtime.text.language_codes import without_region
from voxkiln.runtime.text.lexicon import Lexicon
from voxkiln.runtime.verification.checks import Check
from voxkiln.runtime.verification.limits import IntegerLimits
from voxkiln.runtime.verification.reduced import (
    DURATIONS,
    PREDICTED,
    Reducible,
    ReferenceCase,
)

if TYPE_CHECKING:
    import onnx

SMALLEST_SNR_DB = 65.0
LARGEST_STREAMING_ERROR = 1e-4
MOST_NOISE = 2.0
# Each duration is rounded up to whole frames, so this share of a sentence's length does not shrink with the scale.
ROUNDED_SHARE = 0.25
# The fastest that the model speaks with no loss of words.
FASTEST = 1.2


class VitsSettings(ReadingSettings):
    noise_scale: float | None = Field(None, ge=0, le=MOST_NOISE)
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


def vits_pace(speed: float) -> tuple[float, float]:
    borne = min(speed, FASTEST)
    return (1 - ROUNDED_SHARE) / (1 / borne - ROUNDED_SHARE), speed / borne


def _with_noise(probe: Probe) -> dict[str, NDArray[Any]]:
    """Inputs for the seeded graph. A probe that has no noise of its own scales this to nothing."""
    return draw_noise(np.random.default_rng(0), probe.inputs["input"].size) | dict(probe.inputs)


class VitsEngine(Engine[VitsSettings], Reducible, Lowerable):
    settings_type = VitsSettings

    def __init__(self, bundle: Bundle, placement: Placement) -> None:
        super().__init__(bundle, placement)
        self._split = is_split(bundle)
        self._model = bundle.file(main_graph(bundle))
        self._voice = read_voice(bundle.file(config_file(bundle)))
        if self._voice.sample_rate != bundle.manifest.sample_rate:
            raise damaged(bundle.folder, f"{config_file(bundle)} and the manifest give different sample rates")
        self._reader = Reader(self._voice)

    @classmethod
    def graphs(cls, bundle: Bundle) -> tuple[str, ...]:
        return ("decoder",) if is_split(bundle) else ("model",)

    @classmethod
    def static_graphs(cls, bundle: Bundle) -> tuple[str, ...]:
        return (DECODER,)

    @classmethod
    def required_files(cls, bundle: Bundle) -> list[str]:
        return description.required_files(bundle)

    @classmethod
    def file_checks(cls, bundle: Bundle) -> Iterator[Check]:
        return description.file_checks(bundle)

    @property
    def specs(self) -> list[GraphSpec]:
        if not self._split:
            raise InputError(f"{self.bundle.folder} has one graph. Export its source with the back end's format.")
        return [FRONT, decoder_spec(self.bundle)]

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
    def _cut(self) -> Cut | None:
        return self.placement.graph_target("model").open_cut(self.bundle, seeded)

    @property
    def _only_in_tiles(self) -> bool:
        return self._split or self._cut is not None

    @cached_property
    def _tiled(self) -> Tiled | None:
        if not self._split and self._cut:
            return Tiled.of(self._cut, ("sid",) if self._voice.speakers else ())
        if not self._split:
            return Tiled.open(read_onnx(self._model), self._model, self.placement)
        spec, conditions = decoder_spec(self.bundle), (SPEAKER,) if self._voice.speakers else ()
        decoder = Part(self.placement.load(self.bundle, spec), LATENTS, spec.receptive_field, conditions)
        return Tiled(self.placement.open_on_host(with_noise_inputs(self._model)), [decoder], workers=1)

    def normaliser(self, request: Request[VitsSettings], lexicon: Lexicon | None) -> Callable[[str], str]:
        if request.language and without_region(request.language) != without_region(self._voice.language):
            raise unknown("language", request.language, self.languages)
        return self._reader.front_end.normaliser(self._voice.language, lexicon, request.settings.normalise)

    def model_symbols(self, phonemes: str) -> str:
        return self._reader.model_symbols(phonemes)

    def pace(self, speed: float) -> tuple[float, float]:
        return vits_pace(speed)

    def read(self, request: Request[VitsSettings]) -> Iterator[Line]:
        if sentences := self._reader.sentences(request.text, request.settings):
            yield Line(request.text, " ".join(sentences))

    def stream(self, request: Request[VitsSettings]) -> Iterator[Audio]:
        voice, settings = self._voice, request.settings
        speaker = self._speaker(request.voice)
        scales = (
            voice.noise_scale if settings.noise_scale is None else settings.noise_scale,
            voice.length_scale / request.speed,
            voice.noise_w if settings.noise_w is None else settings.noise_w,
        )
        for index, ids in enumerate(self._reader.pieces(request.text, settings)):
            inputs = graph_inputs(ids, scales, speaker)
            if self._tiled or request.seed is not None:
                inputs |= draw_noise(request.noise, len(ids))
            pieces = self._tiled.stream(inputs) if self._tiled else iter([self._run(inputs)])
            pause = settings.sentence_pause / request.speed if index else 0
            yield np.concatenate([silence(pause, voice.sample_rate), next(pieces)])
            yield from pieces

    def exercise(self, count: int) -> Iterator[Audio]:
        voice, generator = self._voice, np.random.default_rng(0)
        sequences = [probe.inputs["input"][0] for probe in read_probes(self.bundle, "model")]
        speakers = cycle(generator.permutation(sorted(voice.speakers.values())).tolist() or [None])
        # The most noise that can be asked for also leaves room for the speakers and the speech that are not drawn.
        noises = cycle((voice.noise_scale, MOST_NOISE, voice.noise_scale, 1.0))
        for ids in islice(babble(sequences, generator), count):
            inputs = graph_inputs(ids, (next(noises), voice.length_scale, voice.noise_w), next(speakers))
            yield self._run(inputs | draw_noise(generator, len(ids)))

    def checks(self) -> Iterator[Check]:
        probes = list(read_probes(self.bundle, "model"))
        if self.is_reduced:
            yield from self.reduced_checks()
        elif self._split and self.placement.quantises("decoder"):
            yield from self.case_checks(IntegerLimits.of(self.bundle).log_mel_db)
        else:
            yield from map(self._replay, probes)
        if self._tiled:
            yield self._streaming_check(self._tiled, max(probes, key=lambda probe: probe.outputs["output"].size))
        yield self._reader.check(self.bundle.manifest.details, probes)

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

    def repeatable(self, model: "onnx.ModelProto") -> "onnx.ModelProto":
        return super().repeatable(seeded(model, self._model))

    def case_runner(self, model: bytes) -> Callable[[Tensors], Tensors]:
        if not (self._split and (tiled := self._tiled)):
            return super().case_runner(model)
        front = self.placement.open_on_host(model)

        def run(inputs: Tensors) -> Tensors:
            values = front.run(inputs)
            return {"output": np.concatenate(list(tiled.decode(values))), PREDICTED: values[PREDICTED]}

        return run

    def _replay(self, probe: Probe) -> Check:
        name, target = f"probe {probe.name}", self.placement.name
        inputs = _with_noise(probe) if self._only_in_tiles else dict(probe.inputs)
        expected, actual = probe.outputs["output"], self._run(inputs)
        if len(actual) != len(expected):
            reason = f"{len(actual)} samples where the source model gave {len(expected)}"
            return Check(name, target, "failed", reason=reason)
        return Check.at_least(name, target, snr_db(expected, actual), SMALLEST_SNR_DB, "SNR against the source, dB")

    def _streaming_check(self, tiled: Tiled, probe: Probe) -> Check:
        inputs = _with_noise(probe)
        if self._split:
            # On the host, since the device's rounding would hide a seam.
            decoder = self.placement.load(self.bundle, replace(decoder_spec(self.bundle), role="host"))
            on_host = replace(tiled, parts=[replace(tiled.parts[0], graph=decoder)])
            error = largest_error(*on_host.whole_and_halved(inputs))
        elif self._cut:
            error = largest_error(*tiled.whole_and_halved(inputs))
        else:
            error = largest_error(self._run(inputs), np.concatenate(list(tiled.stream(inputs))))
        what = "largest difference between tiles and the whole sentence"
        return Check.at_most("streaming", self.placement.name, error, LARGEST_STREAMING_ERROR, what)

    def _run(self, inputs: dict[str, NDArray[Any]]) -> Audio:
        if self._only_in_tiles and self._tiled:
            return np.concatenate(list(self._tiled.stream(inputs)))
        graph = self._seeded if NOISE_INPUTS[0] in inputs else self._shipped
        return graph.run(inputs)["output"].reshape(-1)

    def _speaker(self, name: str | None) -> int | None:
        if name is not None and name not in self.voices:
            raise unknown("voice", name, self.voices)
        return self._voice.speakers[name or self.voices[0]] if self._voice.speakers else None
