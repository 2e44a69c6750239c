"""Speak with a Kokoro bundle: by running its graphs, or by handing its GGUF to a program that runs the whole model."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from numpy.typing import NDArray

from voxkiln.runtime.audio.samples import Audio
from voxkiln.runtime.blending import mixed
from voxkiln.runtime.bundle.durations import SYMBOL_DURATIONS
from voxkiln.runtime.bundle.probes import Tensors
from voxkiln.runtime.chain import Chain
from voxkiln.runtime.engines import Engine, Request
from voxkiln.runtime.engines.kokoro.choosing import choose
from voxkiln.runtime.engines.kokoro.clauses import growing_parts, trimmed
from voxkiln.runtime.engines.kokoro.package import (
    GRAPH_GAIN,
    SAMPLE_RATE,
    GgufPackage,
    Package,
    graph_inputs,
    graph_specs,
)
from voxkiln.runtime.engines.kokoro.pieces import symbol_ids
from voxkiln.runtime.engines.kokoro.reader import KokoroReader, ProgramReader
from voxkiln.runtime.engines.kokoro.timing import timed_symbols
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.placement import Placement
from voxkiln.runtime.targets._speech_program import SpeechJob, SpeechProgram
from voxkiln.runtime.text.inventory import ReadingSettings
from voxkiln.runtime.words import TimedSymbols

# The fastest speed that the model can say clearly, and the speed that it really reaches when asked for that.
FASTEST, FASTEST_MEASURED = 1.3, 1.23


class KokoroEngine(Engine[ReadingSettings]):
    def __init__(self, package: Package, placement: Placement) -> None:
        super().__init__(package.bundle, placement)
        self.package, self.reader = package, KokoroReader(package)

    def pace(self, speed: float) -> tuple[float, float]:
        return (speed, 1.0) if speed <= FASTEST else (FASTEST, speed / FASTEST_MEASURED)


class GraphEngine(KokoroEngine):
    @property
    def gives_durations(self) -> bool:
        return True

    def stream(self, request: Request[ReadingSettings]) -> Iterator[Audio | TimedSymbols]:
        styles = mixed(choose(self.reader.voices, request.voice, request.language)[0], self.package.styles)
        for line in self.reader.read(request):
            sentence = "".join(filter(self.package.vocabulary.__contains__, line.phonemes or ""))
            said = request.carried.get("symbols said", 0)
            request.carried["symbols said"] = said + len(sentence)
            parts = [sentence] if request.settings.whole_sentences else list(growing_parts(sentence, said))
            for index, symbols in enumerate(parts):
                outputs = self.run(graph_inputs(symbol_ids(symbols, self.package.vocabulary), styles, request.speed))
                audio = outputs["waveform"][0]
                timed = timed_symbols(symbols, outputs[SYMBOL_DURATIONS], audio)
                yield from trimmed(
                    timed, audio / GRAPH_GAIN, request.speed, at_start=index > 0, at_end=index < len(parts) - 1
                )

    def run(self, inputs: Tensors) -> dict[str, NDArray[Any]]:
        return self.chain.run(inputs)

    @cached_property
    def chain(self) -> Chain:
        return self.placement.load_timed_chain(self.bundle, graph_specs(self.bundle))


class DequantisedEngine(GraphEngine):
    """Puts a GGUF's tensors, as floats, into the bundle's weightless graph. This tests the weights, but not ggml."""

    package: GgufPackage
    caveat = "dequantised weights, not ggml"

    @cached_property
    def chain(self) -> Chain:
        return self.placement.load_timed_chain(self.bundle, graph_specs(self.bundle), self.package.with_weights)


class ProgramEngine(KokoroEngine):
    def __init__(self, package: Package, placement: Placement, program: SpeechProgram) -> None:
        super().__init__(package, placement)
        self.program, self.reader = program, ProgramReader(package, placement.name, program.unreadable)

    def stream(self, request: Request[ReadingSettings]) -> Iterator[Audio]:
        shares, language = choose(self.reader.voices, request.voice, request.language)
        if len(shares) > 1:
            raise InputError(f"Target {self.placement.name} cannot blend voices. Use --target cpu.", field="voice")
        for line in self.reader.read(request):
            yield self.speak(line.words, min(shares), language, request.speed, request.seed)

    def speak(self, text: str, voice: str, language: str, speed: float, seed: int | None) -> Audio:
        job = SpeechJob(text, voice, self.package.voice_file(voice), language, speed, seed)
        return self.program.speak(self.package.model, job, SAMPLE_RATE)
