"""Write a VITS voice as a bundle that piper-tts, phoonnx and sherpa-onnx all load, or as two graphs for a back end."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import onnx_ir as ir

from voxkiln.convert.graphs import serialise
from voxkiln.export.native import write_layer_plan
from voxkiln.export.release import released_fields
from voxkiln.export.speaking import SpeakingKeys, add_speaking
from voxkiln.export.vits.description import front_end_details, sherpa_metadata, with_speaker_names, write_description
from voxkiln.export.vits.fast import made_fast, mark_decoder, receptive_field
from voxkiln.export.vits.graph import to_onnx
from voxkiln.export.vits.history import RECORDINGS, model_file, with_release
from voxkiln.export.vits.native import layer_plan_of
from voxkiln.export.vits.options import ExportOptions
from voxkiln.export.vits.probes import record_probes
from voxkiln.export.vits.sherpa import WORD_LIST, has_word_list, write_lexicon
from voxkiln.export.vits.split import split
from voxkiln.runtime.bundle.manifest import Bundle, Manifest
from voxkiln.runtime.engines.vits.description import lexicon_metadata, stated_facts
from voxkiln.runtime.engines.vits.layout import DECODER, EMBEDDINGS, FRONT, MODEL, SHERPA_LEXICON
from voxkiln.runtime.errors import CheckFailed
from voxkiln.runtime.storage import sha256
from voxkiln.runtime.text.lexicon import Lexicon
from voxkiln.runtime.verification.checks import failed
from voxkiln.runtime.verification.contents import AUDIBLE
from voxkiln.runtime.verification.tables import record_tables
from voxkiln.runtime.verification.verdict import verify
from voxkiln.train.data.text_probes import require_same_reading
from voxkiln.train.importing.earlier_bundle import source_speaking, source_text_probes
from voxkiln.train.importing.files import SourceFiles
from voxkiln.train.importing.history import source_history
from voxkiln.train.importing.source import read_source, read_source_record, read_source_voice


def export(options: ExportOptions, out: Path, source: Path) -> None:
    files, pretrained = SourceFiles(source), read_source(source)
    generator, size = pretrained.speaking_generator(), pretrained.size
    record = read_source_record(source)
    history = options.release.over(source_history(files, record).handed_on(files.origin.name))
    voice = with_release(with_speaker_names(pretrained.voice, size.speakers), history.release, size)
    if not (options.allow_phonemizer_change or files.same_reading_file.exists()):
        require_same_reading(voice, source_text_probes(files, record))
    speaking = source_speaking(files, record)
    speaking.tell_what_is_kept(options.lexicon, options.speed)
    lexicon = options.lexicon or speaking.write_lexicon(out)
    voice = voice.model_copy(update={"speed": options.speed or speaking.speed})
    whole = options.format == "onnx"
    name = model_file(history.release, voice, size) if whole else MODEL

    # Taken from the source before anything is made of it, so that a fault below cannot reach both sides of a check.
    facts = stated_facts(read_source_voice(source), size.speakers)
    weights = pretrained.generator
    record_tables(out, {name: weights[key].numpy() for name, key in EMBEDDINGS.items() if key in weights})

    write_description(voice, size, out, name)
    probes = list(record_probes(generator, voice, files.model if files.is_onnx and files.speaker is None else None))
    for probe in probes:
        probe.save(out, "model")
    own_words = Lexicon.read(lexicon) if lexicon else None
    listed = whole and options.sherpa_words > 0 and has_word_list(voice)
    for_sherpa = sherpa_metadata(voice, size.speakers) | (lexicon_metadata(voice) if listed else {})
    model = ir.from_proto(to_onnx(generator, for_sherpa))
    if whole:
        mark_decoder(model, size)
    else:
        model, decoder = split(model)
        (out / DECODER).write_bytes(serialise(decoder))
    side_files = write_layer_plan(layer_plan_of(model, name, size), out) if whole and options.fast else {}
    with ThreadPoolExecutor(1) as beside:
        # Each of the two keeps about one core busy.
        words = beside.submit(write_lexicon, voice, options.sherpa_words, own_words, out) if listed else None
        model, rewrites = made_fast(model, probes) if options.fast else (model, {})
    (out / (name if whole else FRONT.file)).write_bytes(serialise(model))
    released = released_fields(history, out)
    released["licences"].insert(0, RECORDINGS)

    details = {
        "hop_length": size.hop_length,
        **front_end_details(voice),
        "rewrites": rewrites,
        "training": record.public() if record else None,
    }
    if words:
        words.result()
        side_files[SHERPA_LEXICON] = sha256(out / SHERPA_LEXICON)
        released["licences"].insert(1, WORD_LIST)
    if side_files:
        details["side_files"] = side_files
    if name != MODEL:
        details["model_file"] = name
    if not whole:
        details["receptive_field"] = receptive_field(size, range(len(size.upsample_strides)))
    manifest = Manifest(
        format_version=1 if whole and name == MODEL else 2,
        family="vits",
        format="onnx" if whole else "float",
        precision="fp32",
        sample_rate=voice.sample_rate,
        speed=voice.speed,
        weights="real",
        source=files.origin.as_json(),
        details=details,
        source_facts=facts,
        **released,
    )
    add_speaking(Bundle.seal(out, manifest), SpeakingKeys(lexicon=lexicon, speed=voice.speed))
    # A silent source is exported faithfully. It fails later, with a report.
    if faults := [check for check in failed(verify(out, ["cpu"]).checks) if check.name != AUDIBLE]:
        raise CheckFailed(f"The export does not match {files.model}: {faults[0].name}: {faults[0].reason}.")
