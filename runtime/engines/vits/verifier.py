"""Check a VITS bundle's files, replay its probes, and see that its front end still gives the recorded ids."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import cycle, islice

import numpy as np
from numpy.typing import NDArray

from voxkiln.runtime.audio.samples import Audio
from voxkiln.runtime.bundle.onnx_file import read_onnx
from voxkiln.runtime.bundle.probes import Probe, probe_file, read_probes
from voxkiln.runtime.engines.vits.description import Description
from voxkiln.runtime.engines.vits.engine import VitsEngine, graph_inputs
from voxkiln.runtime.engines.vits.layout import EMBEDDINGS, TOKENS, alphabet_probes, config_file, main_graph
from voxkiln.runtime.engines.vits.noise import NOISE_INPUTS, draw_noise, with_noise_inputs
from voxkiln.runtime.engines.vits.reader import MOST_NOISE, text_ids
from voxkiln.runtime.engines.vits.voice import read_voice
from voxkiln.runtime.verification.chain_verifier import ChainVerifier, ReferenceCase
from voxkiln.runtime.verification.checks import Check
from voxkiln.runtime.verification.durations import DURATIONS
from voxkiln.runtime.verification.tables import matrices_in, table_checks, table_files

# Sample speech is made of runs of this many ids. The number is even, so that the blanks between symbols stay in place.
IDS_PER_RUN = 8
FEWEST_RUNS, MOST_RUNS = 2, 16


class VitsVerifier(ChainVerifier[VitsEngine]):
    edit = staticmethod(with_noise_inputs)
    rounds_durations = True

    @cached_property
    def _probes(self) -> list[Probe]:
        return list(read_probes(self.bundle, "model"))

    def required_files(self) -> Iterator[str]:
        voice = read_voice(self.bundle.file(config_file(self.bundle)))
        yield from (*(spec.file for spec in self.specs), config_file(self.bundle), TOKENS)
        for name in ("short", "sentence", "with-noise", *alphabet_probes(voice.symbols)):
            yield probe_file("model", name)
        yield from table_files(self.bundle, list(EMBEDDINGS)[: 2 if voice.speakers else 1])

    def file_checks(self) -> Iterator[Check]:
        path = self.bundle.file(main_graph(self.bundle))
        summary = f"{config_file(self.bundle)}, {TOKENS}, the graph and the source agree"
        yield Check.without_faults("description", None, Description(self.bundle, read_onnx(path)).faults(), summary)
        yield from table_checks(self.bundle, matrices_in(path, self.bundle))

    def probed_speech(self) -> dict[str, Audio]:
        # The probes that run through the alphabet are not speech.
        return {probe.name: probe.outputs["output"] for probe in self._probes if not probe.name.startswith("symbols")}

    def cases(self) -> list[ReferenceCase]:
        cases, rate = [], self.bundle.manifest.sample_rate
        for probe in sorted(self._probes, key=lambda probe: probe.name != "sentence"):
            # A probe that has no noise of its own has scales of 0, so any noise will do.
            inputs = draw_noise(np.random.default_rng(0), probe.inputs["input"].size) | dict(probe.inputs)
            audio, durations = probe.outputs["output"], probe.outputs.get(DURATIONS)
            cases.append(ReferenceCase(f"probe {probe.name}", inputs, audio, rate, durations))
        return cases

    def speak(self, engine: VitsEngine, case: ReferenceCase) -> Audio:
        if case.name != "probe short" or len(self.chain(engine).graphs) > 1:
            return super().speak(engine, case)
        # Other programs run the file as it is stored, and not with its noise as an input, so one probe runs that way.
        stored = engine.placement.open("model", self.bundle.file(main_graph(self.bundle)))
        inputs = {name: value for name, value in case.inputs.items() if name not in NOISE_INPUTS}
        return stored.run(inputs)["output"].reshape(-1)

    def replay(self, engine: VitsEngine) -> Iterator[Check]:
        yield from super().replay(engine)
        details, now = self.bundle.manifest.details, engine.reader.front_end.version
        versions = now if (then := details.get("phonemizer")) in (None, now) else f"{now} here, {then} at export"
        recorded = details["text_probes"]
        faults = [
            f"{text[:40]!r} now gives other ids: the symbols or the phonemizer changed since export ({versions})"
            for text, ids in recorded.items()
            if text_ids(engine.voice, text) != ids
        ]
        spoken = (probe for probe in self._probes if probe.name in ("short", "sentence"))
        known = [ids[:1] for ids in recorded.values()]
        faults += [f"probe {probe.name} has no text" for probe in spoken if probe.inputs["input"].tolist() not in known]
        yield Check.without_faults("front end", None, faults, f"the probe texts give the recorded ids ({versions})")

    def sample_speech(self, engine: VitsEngine, count: int) -> Iterator[Audio]:
        """Speak the probes' ids in a new order, which needs no text in the voice's language and reveals none."""
        voice, generator = engine.voice, np.random.default_rng(0)
        speakers = cycle(generator.permutation(sorted(voice.speakers.values())).tolist() or [None])
        # Some utterances use the most noise allowed, so that calibrated ranges also cover speech outside this sample.
        noises = cycle((voice.noise_scale, MOST_NOISE, voice.noise_scale, 1.0))
        for ids in islice(_shuffled_runs([probe.inputs["input"][0] for probe in self._probes], generator), count):
            inputs = graph_inputs(ids, (next(noises), voice.length_scale, voice.noise_w), next(speakers))
            yield np.concatenate(list(self.chain(engine).stream(inputs | draw_noise(generator, len(ids)))))


def _shuffled_runs(sequences: Sequence[NDArray[np.int64]], generator: np.random.Generator) -> Iterator[list[int]]:
    """Endless utterances, each a few short runs of the given ids. Every run is used once before any repeats."""
    runs = [ids[start : start + IDS_PER_RUN] for ids in sequences for start in range(0, len(ids), IDS_PER_RUN)]
    waiting: list[int] = []
    while True:
        count = int(generator.integers(FEWEST_RUNS, MOST_RUNS))
        while len(waiting) < count:
            waiting += generator.permutation(len(runs)).tolist()
        yield np.concatenate([runs[index] for index in waiting[:count]]).tolist()
        del waiting[:count]
