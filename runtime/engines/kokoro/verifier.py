"""Check a Kokoro bundle's files, and replay its probes on its graphs or through another project's program.

There is no waveform SNR here. The slightest change of pitch accumulates into phase, so a healthy Q8 model scores
below 0 dB. Spectra and levels at equal durations tell a healthy model from a damaged one.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import cycle, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxkiln.runtime.audio.measures import level_gap_db, warped_log_mel_db
from voxkiln.runtime.audio.samples import Audio, fault_in
from voxkiln.runtime.bundle.manifest import MANIFEST
from voxkiln.runtime.bundle.probes import Probe, probe_file, read_probes
from voxkiln.runtime.engines import is_split
from voxkiln.runtime.engines.kokoro.engine import GraphEngine, KokoroEngine, ProgramEngine
from voxkiln.runtime.engines.kokoro.package import (
    CONFIG,
    EMBEDDINGS,
    GRAPH_GAIN,
    SAMPLE_RATE,
    GgufPackage,
    Package,
    graph_inputs,
    styles_hash,
)
from voxkiln.runtime.engines.kokoro.pieces import symbol_ids
from voxkiln.runtime.errors import InputError, SetupError
from voxkiln.runtime.text.kokoro import plain_front_end
from voxkiln.runtime.text.kokoro.languages import language_of, languages_of
from voxkiln.runtime.verification.chain_verifier import ChainVerifier, ReferenceCase
from voxkiln.runtime.verification.checks import Check
from voxkiln.runtime.verification.consistency import SOURCE, disagreements, source_facts, source_hashes
from voxkiln.runtime.verification.durations import DURATIONS
from voxkiln.runtime.verification.tables import matrices_in, table_checks, table_files
from voxkiln.runtime.verification.tolerances import TOLERANCES

SPECTRUM = TOLERANCES["spectrum", "any"]
# The first utterance of the sample speech has only this many symbols, because a back end tries each layer on it.
FEW_SYMBOLS = 9


class KokoroVerifier(ChainVerifier[KokoroEngine]):
    """The checks that all formats share."""

    rounds_durations = True

    def __init__(self, package: Package) -> None:
        super().__init__(package.bundle)
        self.package = package

    @cached_property
    def probes(self) -> list[Probe]:
        return list(read_probes(self.bundle, "model"))

    def required_files(self) -> Iterator[str]:
        package, languages = self.package, languages_of(self.package.voices)
        yield from (package.model.name, *(spec.file for spec in self.specs))
        yield from (f"voices/{path.name}" for path in filter(None, map(package.voice_file, package.voices)))
        yield from (probe_file("model", name) for name in [*languages, *["en-us-long"] * ("en-us" in languages)])
        yield from table_files(self.bundle, EMBEDDINGS)

    def probed_speech(self) -> dict[str, Audio]:
        return {probe.name: probe.outputs["waveform"] for probe in self.probes}

    def cases(self) -> list[ReferenceCase]:
        cases = []
        for probe in sorted(self.probes, key=lambda probe: probe.outputs["waveform"].size):
            inputs = graph_inputs(probe.inputs["ids"].tolist(), self.package.styles(str(probe.inputs["voice"])))
            audio, durations = probe.outputs["waveform"], probe.outputs[DURATIONS].astype(np.float32)
            cases.append(ReferenceCase(probe.name, inputs, audio, SAMPLE_RATE, durations))
        return cases

    def voices_check(self) -> Check:
        faults = _voice_faults(self.package, source_facts(self.bundle).get("voices"))
        summary = f"{len(self.package.voices)} voices are whole, and those that came from the source are unchanged"
        return Check.without_faults("voices", None, faults, summary)

    def model_checks(self, matrices: Iterable[NDArray[Any]]) -> Iterator[Check]:
        manifest, said = self.bundle.manifest, source_facts(self.bundle)
        facts = self.package.facts(said["config"] if said else None)
        facts |= {
            "the sample rate": {"Kokoro": SAMPLE_RATE, MANIFEST: manifest.sample_rate},
            "languages": {"its voices": languages_of(self.package.voices), MANIFEST: manifest.details.get("languages")},
        }
        summary = "its sizes and vocabulary are the source's"
        yield Check.without_faults("description", None, disagreements(facts), summary)
        yield from table_checks(self.bundle, matrices)

    def front_end_checks(self) -> Iterator[Check]:
        for probe in self.probes:
            name, text = f"{probe.name} front end", str(probe.inputs["text"])
            try:
                read = plain_front_end(language := language_of(str(probe.inputs["voice"])))
            except SetupError as error:
                yield Check(name, None, "not_run", reason=str(error), caveat=f"not for {language}")
                continue
            same = symbol_ids(read(text), self.package.vocabulary) == probe.inputs["ids"].tolist()
            fault = f"{text!r} now gives other ids: the vocabulary or a dictionary changed since export"
            yield Check.without_faults(name, None, [] if same else [fault], "the text gives the recorded ids")


class OnnxVerifier(KokoroVerifier):
    def required_files(self) -> Iterator[str]:
        yield from (*super().required_files(), CONFIG)

    def file_checks(self) -> Iterator[Check]:
        yield self.voices_check()
        yield from self.model_checks(matrices_in(self.package.model, self.bundle))

    def replay(self, engine: KokoroEngine) -> Iterator[Check]:
        if is_split(self.bundle) and self.bundle.manifest.precision == "fp32":
            yield from self.spectral_checks(engine, lambda _: SPECTRUM)
        else:
            yield from super().replay(engine)
        yield from self.front_end_checks()

    def float_checks(self, engine: KokoroEngine, case: ReferenceCase) -> Iterator[Check]:
        """The whole graph in fp32 has to predict the source's durations exactly."""
        target, outputs = engine.placement.name, self.chain(engine).run(case.inputs)
        gap = abs(outputs["waveform"].size - case.audio.size)
        yield Check.at_most(f"{case.name} durations", target, gap, 0, "samples more or fewer than the source")
        yield from replace(case, durations=None).spectral_checks(outputs, target, SPECTRUM)

    def sample_speech(self, engine: KokoroEngine, count: int) -> Iterator[Audio]:
        sequences = cycle(probe.inputs["ids"].tolist() for probe in self.probes)
        for index, (ids, voice) in enumerate(islice(zip(sequences, cycle(engine.reader.voices)), count)):
            inputs = graph_inputs(ids if index else ids[:FEW_SYMBOLS], self.package.styles(voice))
            yield from self.chain(engine).stream(inputs)


class GgufVerifier(KokoroVerifier):
    package: GgufPackage

    def file_checks(self) -> Iterator[Check]:
        yield self.voices_check()
        faults = [*self.package.tensor_faults(), *_ending_with_its_error(self.package.metadata_faults())]
        summary = f"the keys and {len(self.package.tensors)} tensors are as {self.bundle.manifest.format} reads them"
        yield Check.without_faults("layout", None, faults, summary)
        yield Check.without_faults("types", None, _type_faults(self.package), "each tensor has a type its loader reads")
        if not faults:
            yield from self.model_checks(map(self.package.weight, EMBEDDINGS.values()))

    def replay(self, engine: KokoroEngine) -> Iterator[Check]:
        if isinstance(engine, ProgramEngine):
            yield from self._replay_by_program(engine)
            return
        assert isinstance(engine, GraphEngine)
        for case in self.cases():
            # The weightless graph already takes durations, as integers.
            outputs = engine.run({**case.inputs, DURATIONS: np.asarray(case.durations, np.int64)})
            yield from case.spectral_checks(outputs, engine.placement.name, SPECTRUM, f"; {engine.caveat}")
        yield from self.front_end_checks()

    def _replay_by_program(self, engine: ProgramEngine) -> Iterator[Check]:
        target = engine.placement.name
        if self.bundle.stand_in:
            yield Check("probes", target, "not_run", reason=f"{target} loads only the full-size model, not a stand-in")
            return
        for probe in self.probes:
            text, voice = str(probe.inputs["text"]), str(probe.inputs["voice"])
            if (language := language_of(voice)) in engine.program.unreadable:
                reason = f"it cannot read {language}"
                yield Check(probe.name, target, "not_run", reason=reason, caveat=f"not for {language}")
            else:
                expected: Audio = probe.outputs["waveform"]
                spoken = engine.speak(text, voice, language, 1.0, 0)
                yield from program_checks(probe.name, target, expected / GRAPH_GAIN, spoken)


def program_checks(name: str, target: str, expected: Audio, actual: Audio) -> Iterator[Check]:
    """For speech from a program that chooses its own phonemes and durations."""
    if fault := fault_in(actual):
        yield Check(f"{name} level", target, "failed", reason=fault)
        return
    yield TOLERANCES["durations", "program"].check(f"{name} length", target, abs(len(actual) / len(expected) - 1))
    yield TOLERANCES["level", "program"].check(f"{name} level", target, level_gap_db(expected, actual))
    distance = warped_log_mel_db(expected, actual, SAMPLE_RATE)
    yield TOLERANCES["waveform", "program"].check(f"{name} log-mel", target, distance)


def _voice_faults(package: Package, recorded: dict[str, str] | None) -> Iterator[str]:
    """A `.bin` file holds only the values, so its hash in the source identifies the voice in any format."""
    hashes = {}
    for voice in package.voices:
        try:
            hashes[voice] = styles_hash(package.styles(voice))
        except InputError as error:
            yield str(error)
            return
    if not hashes:
        yield "it has no voice"
    if recorded is not None:
        yield from disagreements({"the hash of voice": {SOURCE: recorded, "the bundle": hashes}})
    for name, expected in source_hashes(package.bundle).items():
        if (match := re.fullmatch(r"voices/(\w+)\.bin", name)) and hashes.get(match[1]) != expected:
            yield f"voice {match[1]} is absent, or is not the source's"


def _type_faults(package: GgufPackage) -> Iterator[str]:
    for name, tensor in package.tensors.items():
        if tensor.type.name not in (readable := package.readable_types(name, tensor.shape)):
            yield f"{name} is {tensor.type.name}, where the loader needs {' or '.join(readable)}"
    precision = package.bundle.manifest.precision
    types = {tensor.type.name.lower() for tensor in package.tensors.values()}
    if precision not in types or ("q8_0" in types and precision != "q8_0"):
        yield f"the manifest says {precision}, but the tensors are {', '.join(sorted(types))}"


def _ending_with_its_error(faults: Iterable[str]) -> Iterator[str]:
    """Yield the faults, and then the message of any error that stopped the search for them."""
    try:
        yield from faults
    except InputError as error:
        yield str(error)
