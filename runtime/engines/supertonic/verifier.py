"""Check a Supertonic bundle's files and replay its probes. Only the static graphs differ from the source's files."""

from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import PurePosixPath

from voxkiln.runtime.audio.samples import Audio
from voxkiln.runtime.bundle.manifest import MANIFEST
from voxkiln.runtime.bundle.probes import is_of_first_release, probe_file, read_probes
from voxkiln.runtime.engines import Request, is_split
from voxkiln.runtime.engines.supertonic import layout
from voxkiln.runtime.engines.supertonic.engine import SupertonicEngine
from voxkiln.runtime.engines.supertonic.host import Geometry
from voxkiln.runtime.engines.supertonic.layout import SupertonicDetails, graph_specs, is_static, voice_file
from voxkiln.runtime.engines.supertonic.reader import SupertonicSettings
from voxkiln.runtime.engines.supertonic.replay import Replay
from voxkiln.runtime.engines.supertonic.styles import in_order, read_style
from voxkiln.runtime.verification.checks import Check
from voxkiln.runtime.verification.consistency import SOURCE, StatedValues, disagreements, not_the_sources, source_hashes
from voxkiln.runtime.verification.verifier import Verifier


class SupertonicVerifier(Verifier[SupertonicEngine]):
    def required_files(self) -> Iterator[str]:
        bundle, static = self.bundle, is_static(self.bundle)
        yield from (*self._copied_files(), *(spec.file for spec in graph_specs(bundle)))
        for bucket in SupertonicDetails.of(bundle).buckets:
            group, size = layout.probe_group(bundle, bucket), bucket if static else layout.DYNAMIC_PROBES
            yield from (probe_file(group, f"{size}-{name}") for name in ("partial", "full"))
            yield from (f"{bucket.rotary}.onnx", layout.TIME_TABLE) if static else ()

    def file_checks(self) -> Iterator[Check]:
        bundle, details, copied = self.bundle, SupertonicDetails.of(self.bundle), self._copied_files()
        voices = (path.stem for path in map(PurePosixPath, source_hashes(bundle)) if path.parent.name == layout.VOICES)
        rate = Geometry.read(bundle.file(layout.CONFIG)).sample_rate
        facts: dict[str, StatedValues] = {
            "the list of voices": {SOURCE: in_order(voices), MANIFEST: details.voices},
            "the sample rate": {layout.CONFIG: rate, MANIFEST: bundle.manifest.sample_rate},
        }
        if not is_static(bundle):
            facts["the precision"] = {SOURCE: "fp32", MANIFEST: bundle.manifest.precision}
        faults = [*not_the_sources(bundle, copied), *disagreements(facts)]
        lacks_exact = not (details.exact_snr_db or is_of_first_release(bundle))
        if lacks_exact or (details.erf_snr_db is None and is_static(bundle)):
            faults.append("the manifest lacks its tolerances")
        for voice in details.voices:
            read_style(bundle.file(voice_file(voice)))
        summary = f"its voices and {len(copied)} files are the source's own"
        yield Check.without_faults("description", None, faults, summary)

    def probed_speech(self) -> dict[str, Audio]:
        groups = sorted({name.split("/")[1] for name in self.bundle.manifest.files if name.startswith("probes/")})
        return {probe.name: probe.outputs["audio"] for group in groups for probe in read_probes(self.bundle, group)}

    def replay(self, engine: SupertonicEngine) -> Iterator[Check]:
        rounded = engine.placement.quantises
        for bucket in engine.buckets:
            estimator, vocoder = engine.estimator(bucket), engine.vocoder(bucket)
            for probe in read_probes(self.bundle, layout.probe_group(self.bundle, bucket)):
                replay = Replay(self.bundle, probe, engine.placement.name)
                yield from replay.host(engine.host)
                yield from (replay.quantised_estimator if rounded("estimator") else replay.float_estimator)(estimator)
                yield from (replay.quantised_vocoder if rounded("vocoder") else replay.float_vocoder)(vocoder)
                if not (rounded("estimator") or rounded("vocoder")):
                    yield from replay.float_utterance(estimator, vocoder)

    def sample_speech(self, engine: SupertonicEngine, count: int) -> Iterator[Audio]:
        probes = cycle(read_probes(self.bundle, "dynamic"))
        for index, (probe, voice) in enumerate(islice(zip(probes, cycle(engine.reader.voices)), count)):
            text, language = probe.inputs["text"].tolist()
            yield from engine.stream(Request(text, voice, language, 1.0, index, SupertonicSettings()))

    def _copied_files(self) -> list[str]:
        return [
            *(layout.CONFIG, layout.INDEXER, layout.DURATION_PREDICTOR, layout.TEXT_ENCODER),
            *(() if is_split(self.bundle) else (layout.ESTIMATOR, layout.VOCODER)),
            *map(voice_file, SupertonicDetails.of(self.bundle).voices),
        ]
