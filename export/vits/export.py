"""Write a VITS voice as a bundle that piper-tts, phoonnx and sherpa-onnx all load, or as two graphs for a back end."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import onnx_ir as ir

from voxkiln.convert.graphs import serialise
from voxkiln.export.finalising import INHERITED
from voxkiln.export.native import write_layer_plan
from voxkiln.export.vits.description import front_end_details, sherpa_metadata, with_speaker_names, write_description
from voxkiln.export.vits.fast import made_fast, mark_decoder, receptive_field
from voxkiln.export.vits.filter_layers import filter_plan_of
from voxkiln.export.vits.finalising import InheritedVoice
from voxkiln.export.vits.graph import to_onnx
from voxkiln.export.vits.naming import RECORDINGS, quality_of
from voxkiln.export.vits.options import ExportOptions
from voxkiln.export.vits.probes import record_probes
from voxkiln.export.vits.sherpa import WORD_LIST, has_word_list, write_lexicon
from voxkiln.export.vits.split import split
from voxkiln.runtime.bundle.manifest import Bundle, Manifest
from voxkiln.runtime.engines.vits.description import lexicon_metadata, stated_facts
from voxkiln.runtime.engines.vits.layout import DECODER, EMBEDDINGS, FRONT, MODEL, SHERPA_LEXICON
from voxkiln.runtime.errors import CheckFailed
from voxkiln.runtime.plans.vits import layer_plan_of
from voxkiln.runtime.storage import sha256, write_json
from voxkiln.runtime.verification.checks import failed
from voxkiln.runtime.verification.contents import AUDIBLE
from voxkiln.runtime.verification.tables import record_tables
from voxkiln.runtime.verification.verdict import verify
from voxkiln.train.data.text_probes import require_same_reading
from voxkiln.train.importing.earlier_bundle import source_speaking, source_text_probes
from voxkiln.train.importing.files import SourceFiles
from voxkiln.train.importing.history import source_history
from voxkiln.train.importing.source import read_source, read_source_record, read_source_voice

# Earlier releases would hold such a voice's probes to a HiFi-GAN's tolerance, and could not read its native.json.
PULSES_VERSION = 4


def export(options: ExportOptions, out: Path, source: Path) -> None:
    files, pretrained, record = SourceFiles(source), read_source(source), read_source_record(source)
    generator, size = pretrained.speaking_generator(), pretrained.size
    voice = with_speaker_names(pretrained.voice, size.speakers).model_copy(update={"speed": 1.0})
    if not (options.allow_phonemizer_change or files.same_reading_file.exists()):
        require_same_reading(voice, source_text_probes(files, record))

    # These are read from the source itself, so that a fault below cannot reach both sides of a check.
    facts = stated_facts(read_source_voice(source), size.speakers)
    weights = pretrained.generator
    record_tables(out, {name: weights[key].numpy() for name, key in EMBEDDINGS.items() if key in weights})

    write_description(voice, size, out)
    probes = list(record_probes(generator, voice, files.model if files.is_onnx and files.speaker is None else None))
    for probe in probes:
        probe.save(out, "model")
    listed = not options.split and options.sherpa_words > 0 and has_word_list(voice)
    for_sherpa = sherpa_metadata(voice, size.speakers) | (lexicon_metadata(voice) if listed else {})
    model = ir.from_proto(traced := to_onnx(generator, for_sherpa))
    details = {"hop_length": size.hop_length, **front_end_details(voice), "training": record and record.public()}
    if size.decoder == "source-filter":
        details["decoder"] = size.decoder
    if options.split:
        model, decoder = split(model, size)
        (out / DECODER).write_bytes(serialise(decoder))
        details["receptive_field"] = receptive_field(size, range(len(size.upsample_strides)))
    else:
        mark_decoder(model, size)
    side_files = {}
    if options.fast and not options.split:
        plan = layer_plan_of(traced, MODEL) if size.decoder == "hifi-gan" else filter_plan_of(model, MODEL, size)
        side_files = write_layer_plan(plan, out)
    with ThreadPoolExecutor(1) as beside:
        # Each of the two keeps about one core busy.
        words = beside.submit(write_lexicon, voice, options.sherpa_words, out) if listed else None
        model, details["rewrites"] = made_fast(model, probes) if options.fast else (model, {})
    (out / (FRONT.file if options.split else MODEL)).write_bytes(serialise(model))
    if words:
        words.result()
        side_files[SHERPA_LEXICON] = sha256(out / SHERPA_LEXICON)

    manifest = Manifest(
        family="vits",
        sample_rate=voice.sample_rate,
        weights="real",
        source=files.origin.as_json(),
        licences=[RECORDINGS, WORD_LIST] if words else [RECORDINGS],
        details=details | ({"side_files": side_files} if side_files else {}),
        source_facts=facts,
        **options.manifest_fields,
    )
    if manifest.has_pulses:
        manifest.format_version = PULSES_VERSION
    Bundle.seal(out, manifest)
    # A silent source is exported faithfully. It fails later, with a report.
    if faults := [check for check in failed(verify(out, ["cpu"]).checks) if check.name != AUDIBLE]:
        raise CheckFailed(f"The export does not match {files.model}: {faults[0].name}: {faults[0].reason}.")
    history, speaking = source_history(files, record).handed_on(files.origin.name), source_speaking(files, record)
    inherited = InheritedVoice(history=history, speaking=speaking, voice=voice, quality=quality_of(voice, size))
    write_json(out / INHERITED, inherited.model_dump(mode="json"))
