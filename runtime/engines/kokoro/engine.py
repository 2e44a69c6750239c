"""Speak with a Kokoro bundle, and replay its probes.

On `ggml` and `audiocpp`, that runtime loads the GGUF and reads the text itself. On ONNX Runtime, a GGUF's tensors
are dequantised and fed to the bundle's weightless graph, which proves the weights but is not ggml.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxkiln.runtime.audio.samples import Audio
from voxkiln.runtime.bundle.graph_spec import GraphSpec
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.bundle.onnx_file import read_onnx
from voxkiln.runtime.bundle.probes import Tensors, read_probes
from voxkiln.runtime.engines import Engine, Line, Lowerable, Request, VoiceFacts
from voxkiln.runtime.engines._styles import mixed
from voxkiln.runtime.engines.kokoro import gates, replay
from voxkiln.runtime.engines.kokoro.audiocpp import AudioCppPackage
from voxkiln.runtime.engines.kokoro.choosing import choose, voices_for
from voxkiln.runtime.engines.kokoro.crispasr import CrispAsrPackage
from voxkiln.runtime.engines.kokoro.languages import (
    defaults_first,
    language_of,
    languages_of,
)
from voxkiln.runtime.engines.kokoro.package import (
    GRAPH,
    GRAPH_GAIN,
    MOST_SYMBOLS,
    SAMPLE_RATE,
    SPLIT,
    GgufPackage,
    OnnxPackage,
    Package,
    Shapes,
    SplitPackage,
    Weights,
    graph_inputs,
)
from voxkiln.runtime.engines.kokoro.pieces import pieces, symbol_ids
from voxkiln.runtime.errors import InputError, unknown
from voxkiln.runtime.placement import Placement
from voxkiln.runtime.targets import Graph
from voxkiln.runtime.targets._speech_program import SpeechJob, SpeechProgram
from voxkiln.runtime.text import inline
from voxkiln.runtime.text.inventory import Inventory, ReadingSettings
from voxkiln.runtime.text.kokoro import EXTRAS, alphabetic, front_end
from voxkiln.runtime.text.lexicon import Lexicon
from voxkiln.runtime.text.scripts import own_script_only, scripts_of
from voxkiln.runtime.verification.checks import Check
from voxkiln.runtime.verification.reduced import (
    DURATIONS,
    PREDICTED,
    Reducible,
    ReferenceCase,
)

PACKAGES: dict[str, type[Package]] = {"audiocpp": AudioCppPackage, "crispasr": CrispAsrPackage, "onnx": OnnxPackage}
PACKAGES |= dict.fromkeys(("float", "webgpu"), SplitPackage)
# Another runtime's front end may need more symbols for a piece than ours does.
MOST_SYMBOLS_FOR_A_PROGRAM = 400
FEW_SYMBOLS = 9
# Beyond this speed the model slurs. Asked for it, it speaks at about the second.
FASTEST, FASTEST_MEASURED = 1.3, 1.23


def package_class(bundle: Bundle) -> type[Package]:
    if bundle.manifest.format not in PACKAGES:
        raise unknown("Kokoro format", bundle.manifest.format, PACKAGES)
    return PACKAGES[bundle.manifest.format]


def weight_shapes(package: Package) -> Shapes:
    """The weights that the graph takes as inputs. Only their names have dots."""
    if not isinstance(package, GgufPackage):
        return {}
    inputs = read_onnx(package.bundle.file(GRAPH)).graph.input
    dimensions = {entry.name: entry.type.tensor_type.shape.dim for entry in inputs if "." in entry.name}
    return {name: tuple(size.dim_value for size in sizes) for name, sizes in dimensions.items()}


class KokoroEngine(Engine[ReadingSettings], Reducible, Lowerable):
    settings_type = ReadingSettings
    blends = True

    def __init__(self, bundle: Bundle, placement: Placement) -> None:
        super().__init__(bundle, placement)
        self.package = package_class(bundle)(bundle)
        self._inventory = Inventory(self.package.vocabulary, ipa=True)
        target = placement.target("model")
        self._program = target if isinstance(target, SpeechProgram) else None

    @classmethod
    def graphs(cls, bundle: Bundle) -> tuple[str, ...]:
        return ("decoder",) if package_class(bundle) is SplitPackage else ("model",)

    @property
    def specs(self) -> tuple[GraphSpec, ...]:
        if not isinstance(self.package, SplitPackage):
            raise InputError(f"{self.bundle.folder} has one graph. Export its source with the back end's format.")
        return SPLIT

    def exercise(self, count: int) -> Iterator[Audio]:
        """The first is a few words, since a back end tries each layer on it."""
        probes = [probe.inputs["ids"].tolist() for probe in read_probes(self.bundle, "model")]
        for index, (ids, voice) in enumerate(islice(zip(cycle(probes), cycle(self.voices)), count)):
            yield self.run(graph_inputs(ids if index else ids[:FEW_SYMBOLS], self.package.styles(voice)))["waveform"][0]

    @property
    def voices(self) -> list[str]:
        return defaults_first(self.package.voices)

    @property
    def languages(self) -> list[str]:
        return languages_of(self.package.voices)

    def about(self, voice: str) -> VoiceFacts:
        return VoiceFacts(
            voice[3:].replace("_", " ").title(), language_of(voice), "female" if voice[1] == "f" else "male"
        )

    @property
    def caveat(self) -> str | None:
        dequantised = isinstance(self.package, GgufPackage) and not self._program
        return "dequantised weights, not ggml" if dequantised else None

    def language_of(self, voice: str | None) -> str:
        return choose(self.voices, voice, None)[1]

    def normaliser(self, request: Request[ReadingSettings], lexicon: Lexicon | None) -> Callable[[str], str]:
        return super().normaliser(
            replace(request, language=choose(self.voices, request.voice, request.language)[1]), lexicon
        )

    def model_symbols(self, phonemes: str, language: str = "en-us") -> str:
        if self._program:
            raise inline.no_phonemes(f"Target {self.placement.name} reads the text itself, and", phonemes)
        return inline.require_known(alphabetic.model_symbols(phonemes, language), self.package.vocabulary, phonemes)

    def pace(self, speed: float) -> tuple[float, float]:
        return (speed, 1.0) if speed <= FASTEST else (FASTEST, speed / FASTEST_MEASURED)

    def read(self, request: Request[ReadingSettings]) -> Iterator[Line]:
        language = choose(self.voices, request.voice, request.language)[1]
        if self._program and language in self._program.unreadable:
            raise InputError(
                f"Target {self.placement.name} cannot read {language}. Use --target cpu.", field="language"
            )
        skip = request.settings.unknown_characters == "skip"
        text = own_script_only(
            request.text, scripts_of(language), skip=skip, voices_for=partial(voices_for, self.voices)
        )
        own = partial(self.model_symbols, language=language)
        read = partial(inline.spliced, read=front_end(language), own=own, in_context=language not in EXTRAS)
        limit = MOST_SYMBOLS_FOR_A_PROGRAM if self._program else MOST_SYMBOLS
        return pieces(text, read, self._inventory, limit, request.settings)

    def stream(self, request: Request[ReadingSettings]) -> Iterator[Audio]:
        shares, language = choose(self.voices, request.voice, request.language)
        if self._program and len(shares) > 1:
            raise InputError(f"Target {self.placement.name} cannot blend voices. Use --target cpu.", field="voice")
        styles = mixed(shares, self.package.styles)
        for line in self.read(request):
            if self._program:
                yield self.speak_by_program(
                    self._program, line.words, min(shares), language, request.speed, request.seed
                )
            else:
                ids = symbol_ids(line.phonemes or "", self.package.vocabulary)
                yield self.run(graph_inputs(ids, styles, request.speed))["waveform"][0] / GRAPH_GAIN

    def run(self, inputs: Tensors) -> dict[str, NDArray[Any]]:
        """One call of the graph on ONNX Runtime."""
        outputs = self._graph.run({**self._weights, **inputs})
        return self._decoder.run(outputs) if isinstance(self.package, SplitPackage) else outputs

    def case_runner(self, model: bytes) -> Callable[[Tensors], Tensors]:
        if not isinstance(self.package, SplitPackage):
            return super().case_runner(model)
        front = self.placement.open_on_host(model)

        def run(inputs: Tensors) -> Tensors:
            predicted = (values := front.run(inputs)).pop(PREDICTED)
            return self._decoder.run(values) | {PREDICTED: predicted}

        return run

    @classmethod
    def required_files(cls, bundle: Bundle) -> list[str]:
        return gates.required_files(package_class(bundle)(bundle))

    @classmethod
    def file_checks(cls, bundle: Bundle) -> Iterator[Check]:
        package = package_class(bundle)(bundle)
        return gates.file_checks(package, weight_shapes(package))

    def checks(self) -> Iterator[Check]:
        probes = list(read_probes(self.bundle, "model"))
        if self._program:
            yield from replay.by_program(self, self._program, probes)
        else:
            if isinstance(self.package, OnnxPackage) and self.is_reduced:
                yield from self.reduced_checks()
            elif isinstance(self.package, SplitPackage):
                yield from self.case_checks(lambda _: gates.LARGEST_LOG_MEL_DB)
            else:
                yield from (check for probe in probes for check in replay.on_graph(self, probe))
            yield from (replay.front_end_check(self.package, probe) for probe in probes)

    @classmethod
    def probed_speech(cls, bundle: Bundle) -> dict[str, Audio]:
        return {probe.name: probe.outputs["waveform"] for probe in read_probes(bundle, "model")}

    @property
    def model_file(self) -> Path:
        return self.package.model

    def cases(self) -> list[ReferenceCase]:
        probes = sorted(read_probes(self.bundle, "model"), key=lambda probe: probe.outputs["waveform"].size)
        return [
            ReferenceCase(
                p.name,
                replay.probe_inputs(self.package, p) | {DURATIONS: p.outputs[DURATIONS].astype(np.float32)},
                p.outputs["waveform"],
            )
            for p in probes
        ]

    @cached_property
    def _graph(self) -> Graph:
        if isinstance(self.package, SplitPackage):
            return self.placement.load(self.bundle, SPLIT[0])
        if cut := self.placement.graph_target("model").open_cut(self.bundle):
            return cut
        weightless = isinstance(self.package, GgufPackage)
        return self.placement.open("model", self.bundle.file(GRAPH) if weightless else self.package.model)

    @cached_property
    def _decoder(self) -> Graph:
        return self.placement.load(self.bundle, SPLIT[1])

    @cached_property
    def _weights(self) -> Weights:
        return self.package.weights(weight_shapes(self.package)) if isinstance(self.package, GgufPackage) else {}

    def speak_by_program(
        self, program: SpeechProgram, text: str, voice: str, language: str, speed: float, seed: int | None
    ) -> Audio:
        job = SpeechJob(text, voice, self.package.voice_file(voice), language, speed, seed)
        return program.speak(self.package.model, job, SAMPLE_RATE)
