"""What a Kokoro bundle has to pass.

There is no waveform SNR here. The slightest change of pitch accumulates into phase, so a healthy Q8 model scores
below 0 dB. Spectra and levels at equal durations tell healthy from damaged.
"""

import re
from collections.abc import Iterable, Iterator

from voxkiln.runtime.audio.measures import level_gap_db, warped_log_mel_db
from voxkiln.runtime.audio.samples import Audio, fault_in
from voxkiln.runtime.bundle.manifest import MANIFEST
from voxkiln.runtime.bundle.probes import probe_file
from voxkiln.runtime.engines.kokoro.languages import languages_of
from voxkiln.runtime.engines.kokoro.package import (
    CONFIG,
    EMBEDDINGS,
    GRAPH,
    SAMPLE_RATE,
    SPLIT,
    GgufPackage,
    Package,
    Shapes,
    SplitPackage,
    styles_hash,
)
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.verification.checks import Check
from voxkiln.runtime.verification.consistency import SOURCE, disagreements, source_facts, source_hashes
from voxkiln.runtime.verification.tables import matrices_in, table_checks, table_files

LARGEST_LOG_MEL_DB = 1.0
# Another runtime has its own front end, noise and watermark, so it says the same words slightly differently.
LARGEST_WARPED_DB = 3.0
LARGEST_PROGRAM_LEVEL_DB = 3.0
LARGEST_PROGRAM_LENGTH_SHARE = 0.25


def required_files(package: Package) -> list[str]:
    probes = [*(languages := languages_of(package.voices)), *(["en-us-long"] if "en-us" in languages else [])]
    return [
        *(package.model.name, GRAPH if isinstance(package, GgufPackage) else CONFIG),
        *([SPLIT[1].file] if isinstance(package, SplitPackage) else []),
        *(f"voices/{path.name}" for path in filter(None, map(package.voice_file, package.voices))),
        *(probe_file("model", name) for name in probes),
        *table_files(package.bundle, EMBEDDINGS),
    ]


def file_checks(package: Package, shapes: Shapes) -> Iterator[Check]:
    bundle, said = package.bundle, source_facts(package.bundle)
    summary = f"{len(package.voices)} voices are whole, and those that the source vouches for are its own"
    yield Check.without_faults("voices", None, _voice_faults(package, said.get("voices")), summary)
    if isinstance(package, GgufPackage):
        faults = [*package.tensor_faults(shapes), *_told(package.metadata_faults())]
        summary = f"the keys and {len(package.tensors)} tensors are as {bundle.manifest.format} reads them"
        yield Check.without_faults("layout", None, faults, summary)
        yield Check.without_faults("types", None, _type_faults(package), "each tensor has a type its loader reads")
        if faults:
            return
    facts = package.facts(said["config"] if said else None)
    facts |= {
        "the sample rate": {"Kokoro": SAMPLE_RATE, MANIFEST: bundle.manifest.sample_rate},
        "languages": {"its voices": languages_of(package.voices), MANIFEST: bundle.manifest.details.get("languages")},
    }
    yield Check.without_faults("description", None, disagreements(facts), "its sizes and vocabulary are the source's")
    gguf = isinstance(package, GgufPackage) and package
    yield from table_checks(
        bundle, map(gguf.weight, EMBEDDINGS.values()) if gguf else matrices_in(package.model, bundle)
    )


def program_checks(name: str, target: str, expected: Audio, actual: Audio) -> Iterator[Check]:
    """For speech from a runtime that chooses its own phonemes and durations."""
    if fault := fault_in(actual):
        yield Check(f"{name} level", target, "failed", reason=fault)
        return
    gap, level = abs(len(actual) / len(expected) - 1), level_gap_db(expected, actual)
    yield Check.at_most(f"{name} length", target, gap, LARGEST_PROGRAM_LENGTH_SHARE, "share longer or shorter")
    yield Check.at_most(f"{name} level", target, level, LARGEST_PROGRAM_LEVEL_DB, "dB from the source")
    distance = warped_log_mel_db(expected, actual, SAMPLE_RATE)
    yield Check.at_most(f"{name} log-mel", target, distance, LARGEST_WARPED_DB, "dB from the source, aligned in time")


def _voice_faults(package: Package, recorded: dict[str, str] | None) -> Iterator[str]:
    """A `.bin` file holds just the values, so the source's hash of one is a hash of the voice in any format."""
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


def _told(faults: Iterable[str]) -> Iterator[str]:
    """The faults, ending with the one that stopped the search."""
    try:
        yield from faults
    except InputError as error:
        yield str(error)
