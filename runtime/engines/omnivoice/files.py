"""The files that an OmniVoice bundle must have, and what can be checked without running it."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from voxkiln.runtime.bundle.manifest import MANIFEST, Bundle
from voxkiln.runtime.bundle.onnx_file import external_files, read_onnx
from voxkiln.runtime.bundle.probes import probe_file, read_probes
from voxkiln.runtime.engines.omnivoice import layout
from voxkiln.runtime.engines.omnivoice.layout import BRIDGE_CONFIG, TOKENIZER, TOKENIZER_CONFIG, OmniVoiceDetails
from voxkiln.runtime.storage import read_json
from voxkiln.runtime.verification.checks import Check
from voxkiln.runtime.verification.consistency import StatedValues, asked_for, disagreements, not_the_sources
from voxkiln.runtime.verification.tables import matrices_in, table_checks, table_files

PROMPTS, RECORDINGS = ("plain", "instructed", "cloned"), ("short", "long")


def required_files(bundle: Bundle) -> Iterator[str]:
    OmniVoiceDetails.of(bundle)
    names, lean = _names(bundle), bundle.manifest.format == "lean"
    for graph in (names.backbone, names.decoder, names.encoder):
        yield from (graph, *external_files(read_onnx(bundle.file(graph))))
    yield from (TOKENIZER, TOKENIZER_CONFIG)
    yield from (layout.HEAD, layout.TEXT_TABLE) if lean else (BRIDGE_CONFIG, names.data_list)
    yield from (probe_file(group, name) for group in ("backbone", "decoder") for name in PROMPTS)
    yield from (probe_file("encoder", name) for name in RECORDINGS)
    yield from table_files(bundle, layout.EMBEDDINGS)


def file_checks(bundle: Bundle) -> Iterator[Check]:
    details, backbone = OmniVoiceDetails.of(bundle), bundle.file(_names(bundle).backbone)
    codebooks, _, vocabulary = next(read_probes(bundle, "backbone")).outputs["conditional"].shape
    facts: dict[str, StatedValues] = {
        "the sample rate": {"OmniVoice": layout.SAMPLE_RATE, MANIFEST: bundle.manifest.sample_rate},
        "codebooks": {"the probes": codebooks, MANIFEST: details.codebooks},
        "mask_id": {"the probes": vocabulary - 1, MANIFEST: details.mask_id},
        "refresh": {MANIFEST: details.refresh, **asked_for(bundle, "refresh")},
    }
    apart = []
    if bundle.manifest.format == "lean":
        apart.append(np.load(bundle.file(layout.TEXT_TABLE), mmap_mode="r", allow_pickle=False))
    else:
        facts |= _bridge_facts(bundle, codebooks, vocabulary)
    faults = [*not_the_sources(bundle, (TOKENIZER, TOKENIZER_CONFIG)), *disagreements(facts)]
    yield Check.without_faults("description", None, faults, "its tokenizer and its sizes are the source's")
    yield from table_checks(bundle, chain(apart, matrices_in(backbone, bundle)))


def _bridge_facts(bundle: Bundle, codebooks: int, vocabulary: int) -> dict[str, StatedValues]:
    config, names = read_json(bundle.file(BRIDGE_CONFIG)), _names(bundle)
    needed = {
        "audio_vocab_size": vocabulary,
        "audio_mask_id": vocabulary - 1,
        "num_audio_codebook": codebooks,
        "sampling_rate": layout.SAMPLE_RATE,
        "frame_rate": layout.FRAME_RATE,
    }
    weights = sorted(external_files(read_onnx(bundle.file(names.backbone))))
    return {
        **{key: {"the model": value, BRIDGE_CONFIG: config.get(key)} for key, value in needed.items()},
        "the list of weights": {"the graph": weights, names.data_list: read_json(bundle.file(names.data_list))},
    }


def _names(bundle: Bundle) -> layout.FileNames:
    return layout.file_names(bundle.manifest.format, bundle.manifest.precision)
