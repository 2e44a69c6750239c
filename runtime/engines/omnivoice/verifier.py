"""Check an OmniVoice bundle's files, and replay its probes."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from voxkiln.runtime.audio.samples import Audio
from voxkiln.runtime.bundle.manifest import MANIFEST, Bundle
from voxkiln.runtime.bundle.onnx_file import external_files, read_onnx
from voxkiln.runtime.bundle.probes import probe_file, read_probes
from voxkiln.runtime.engines.omnivoice import layout
from voxkiln.runtime.engines.omnivoice.engine import OmniVoiceEngine
from voxkiln.runtime.engines.omnivoice.layout import BRIDGE_CONFIG, TOKENIZER, TOKENIZER_CONFIG, OmniVoiceDetails
from voxkiln.runtime.engines.omnivoice.replay import backbone_checks, decoder_check, encoder_check
from voxkiln.runtime.errors import TargetUnavailable
from voxkiln.runtime.storage import read_json
from voxkiln.runtime.verification.checks import Check
from voxkiln.runtime.verification.consistency import StatedValues, asked_for, disagreements, not_the_sources
from voxkiln.runtime.verification.tables import matrices_in, table_checks, table_files
from voxkiln.runtime.verification.verifier import Verifier

PROMPTS, RECORDINGS = ("plain", "instructed", "cloned"), ("short", "long")


class OmniVoiceVerifier(Verifier[OmniVoiceEngine]):
    def required_files(self) -> Iterator[str]:
        bundle, names, lean = self.bundle, _names(self.bundle), self.bundle.manifest.format == "lean"
        for graph in (names.backbone, names.decoder, names.encoder):
            yield from (graph, *external_files(read_onnx(bundle.file(graph))))
        yield from (TOKENIZER, TOKENIZER_CONFIG)
        yield from (layout.HEAD, layout.TEXT_TABLE) if lean else (BRIDGE_CONFIG, names.data_list)
        yield from (probe_file(group, name) for group in ("backbone", "decoder") for name in PROMPTS)
        yield from (probe_file("encoder", name) for name in RECORDINGS)
        yield from table_files(bundle, layout.EMBEDDINGS)

    def file_checks(self) -> Iterator[Check]:
        bundle = self.bundle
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

    def probed_speech(self) -> dict[str, Audio]:
        return {probe.name: probe.outputs["audio"] for probe in read_probes(self.bundle, "decoder")}

    def replay(self, engine: OmniVoiceEngine) -> Iterator[Check]:
        target = engine.placement.name
        yield from (decoder_check(engine.codec, probe, target) for probe in read_probes(self.bundle, "decoder"))
        yield from (encoder_check(engine.codec, probe, target) for probe in read_probes(self.bundle, "encoder"))
        try:
            backbone = engine.backbone
        except TargetUnavailable as error:
            yield Check("backbone", target, "not_run", reason=str(error))
            return
        for probe in read_probes(self.bundle, "backbone"):
            yield from backbone_checks(backbone, probe, self.bundle.manifest.precision, target)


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
    # Reading the details refuses a format or a precision that this release does not know.
    OmniVoiceDetails.of(bundle)
    return layout.file_names(bundle.manifest.format, bundle.manifest.precision)
