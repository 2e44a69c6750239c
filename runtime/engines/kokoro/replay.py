"""Replay a Kokoro bundle's probes, on its graph or through another project's program."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from voxkiln.runtime.audio.samples import Audio
from voxkiln.runtime.bundle.probes import Probe
from voxkiln.runtime.engines.kokoro import gates
from voxkiln.runtime.engines.kokoro.languages import language_of
from voxkiln.runtime.engines.kokoro.package import GRAPH_GAIN, SAMPLE_RATE, GgufPackage, Package, graph_inputs
from voxkiln.runtime.engines.kokoro.pieces import symbol_ids
from voxkiln.runtime.errors import SetupError
from voxkiln.runtime.targets._speech_program import SpeechProgram
from voxkiln.runtime.text.kokoro import front_end
from voxkiln.runtime.verification.checks import Check
from voxkiln.runtime.verification.reduced import DURATIONS, PREDICTED, duration_check, sound_checks

if TYPE_CHECKING:
    from voxkiln.runtime.engines.kokoro.engine import KokoroEngine


def probe_inputs(package: Package, probe: Probe) -> dict[str, NDArray[Any]]:
    return graph_inputs(probe.inputs["ids"].tolist(), package.styles(str(probe.inputs["voice"])))


def on_graph(engine: "KokoroEngine", probe: Probe) -> Iterator[Check]:
    target, expected, durations = engine.placement.name, probe.outputs["waveform"], probe.outputs[DURATIONS]
    inputs = probe_inputs(engine.package, probe)
    if isinstance(engine.package, GgufPackage):
        outputs = engine.run(inputs | {DURATIONS: durations})
        yield duration_check(probe.name, target, durations, outputs[PREDICTED])
        how = f" at equal durations; {engine.caveat}"
    else:
        outputs, how = engine.run(inputs), ""
        gap = abs(outputs["waveform"].size - expected.size)
        yield Check.at_most(f"{probe.name} durations", target, gap, 0, "samples more or fewer than the source")
    yield from sound_checks(
        probe.name, target, expected, outputs["waveform"][0], SAMPLE_RATE, gates.LARGEST_LOG_MEL_DB, how
    )


def by_program(engine: "KokoroEngine", program: SpeechProgram, probes: list[Probe]) -> Iterator[Check]:
    target = engine.placement.name
    if engine.bundle.stand_in:
        yield Check("probes", target, "not_run", reason=f"{target} loads only the full-size model, not a stand-in")
        return
    for probe in probes:
        text, voice = str(probe.inputs["text"]), str(probe.inputs["voice"])
        if (language := language_of(voice)) in program.unreadable:
            yield Check(
                probe.name, target, "not_run", reason=f"it cannot read {language}", caveat=f"not for {language}"
            )
            continue
        waveform = engine.speak_by_program(program, text, voice, language, 1.0, 0)
        expected: Audio = probe.outputs["waveform"]
        yield from gates.program_checks(probe.name, target, expected / GRAPH_GAIN, waveform)


def front_end_check(package: Package, probe: Probe) -> Check:
    name, text = f"{probe.name} front end", str(probe.inputs["text"])
    try:
        read = front_end(language := language_of(str(probe.inputs["voice"])))
    except SetupError as error:
        return Check(name, None, "not_run", reason=str(error), caveat=f"not for {language}")
    same = symbol_ids(read(text), package.vocabulary) == probe.inputs["ids"].tolist()
    faults = [] if same else [f"{text!r} now gives other ids: the vocabulary or a dictionary changed since export"]
    return Check.without_faults(name, None, faults, "the text gives the recorded ids")
