"""The files that a Supertonic bundle must have. All but its static graphs are the source's own."""

from collections.abc import Iterator
from pathlib import PurePosixPath

from voxkiln.runtime.bundle.manifest import MANIFEST, Bundle
from voxkiln.runtime.bundle.probes import is_of_first_release, probe_file
from voxkiln.runtime.engines.supertonic import layout
from voxkiln.runtime.engines.supertonic.host import Geometry
from voxkiln.runtime.engines.supertonic.layout import SupertonicDetails, is_static
from voxkiln.runtime.engines.supertonic.styles import in_order, read_style
from voxkiln.runtime.verification.checks import Check
from voxkiln.runtime.verification.consistency import SOURCE, StatedValues, disagreements, not_the_sources, source_hashes


def static_graphs(bundle: Bundle) -> list[str]:
    buckets = SupertonicDetails.of(bundle).buckets
    return list(dict.fromkeys(f"{name}.onnx" for bucket in buckets for name in (bucket.estimator, bucket.vocoder)))


def required_files(bundle: Bundle) -> Iterator[str]:
    yield from _copied(bundle)
    yield from () if is_static(bundle) else (layout.ESTIMATOR, layout.VOCODER)
    for bucket in SupertonicDetails.of(bundle).buckets:
        group, size = layout.probe_group(bundle, bucket), bucket if is_static(bundle) else layout.DYNAMIC_PROBES
        yield from (probe_file(group, f"{size}-{name}") for name in ("partial", "full"))
        yield from [*static_graphs(bundle), f"{bucket.rotary}.onnx", layout.TIME_TABLE] if is_static(bundle) else ()


def file_checks(bundle: Bundle) -> Iterator[Check]:
    details, copied = SupertonicDetails.of(bundle), _copied(bundle)
    voices = (path.stem for path in map(PurePosixPath, source_hashes(bundle)) if path.parent.name == layout.VOICES)
    rate = Geometry.read(bundle.file(layout.CONFIG)).sample_rate
    facts: dict[str, StatedValues] = {
        "the list of voices": {SOURCE: in_order(voices), MANIFEST: details.voices},
        "the sample rate": {layout.CONFIG: rate, MANIFEST: bundle.manifest.sample_rate},
    }
    if not is_static(bundle):
        facts["the precision"] = {SOURCE: "fp32", MANIFEST: bundle.manifest.precision}
    faults = [*not_the_sources(bundle, copied), *disagreements(facts)]
    if (details.erf_snr_db is None and is_static(bundle)) or not (details.exact_snr_db or is_of_first_release(bundle)):
        faults.append("the manifest lacks its pass marks")
    for voice in details.voices:
        read_style(bundle.file(voice_file(voice)))
    yield Check.without_faults("description", None, faults, f"its voices and {len(copied)} files are the source's own")


def voice_file(voice: str) -> str:
    return f"{layout.VOICES}/{voice}.json"


def _copied(bundle: Bundle) -> list[str]:
    return [
        *(layout.CONFIG, layout.INDEXER, layout.DURATION_PREDICTOR, layout.TEXT_ENCODER),
        *((layout.ESTIMATOR, layout.VOCODER) if bundle.manifest.format == "onnx" else ()),
        *map(voice_file, SupertonicDetails.of(bundle).voices),
    ]
