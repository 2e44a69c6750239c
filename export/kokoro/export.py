"""The export stage: write one format at one precision, with its probes and licences."""

import hashlib
import json
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import onnx

from voxkiln.export.kokoro.float_graph import write_float_graph
from voxkiln.export.kokoro.formats import voice_files, write_audiocpp, write_crispasr
from voxkiln.export.kokoro.graph import split_models, weightless_model
from voxkiln.export.kokoro.licences import licence_files, licences
from voxkiln.export.kokoro.model_spec import AUDIOCPP_REVISION, given_spec, own_spec
from voxkiln.export.kokoro.options import GGUF, ExportOptions
from voxkiln.export.kokoro.pronunciation import as_json, library_files, library_tables
from voxkiln.export.kokoro.source import CLONES, FACTS, Source
from voxkiln.quantize.blocks import Precision
from voxkiln.runtime.bundle.manifest import Bundle, Licence, Manifest
from voxkiln.runtime.bundle.origin import STAND_IN
from voxkiln.runtime.engines.kokoro.package import CONFIG, GRAPH, SAMPLE_RATE, SPLIT, model_name
from voxkiln.runtime.storage import read_json, sha256
from voxkiln.runtime.text import espeak


def export(options: ExportOptions, out: Path, source: Path, published: Path | None = None) -> None:
    """`published` is the fetch stage's folder."""
    kokoro, model = Source.open(source), out / model_name(options.format, options.precision)
    versions = kokoro.versions | {"eSpeak NG": espeak.version()}
    details: dict[str, Any] = {"languages": kokoro.languages, "front_end": versions}
    if clones := read_json(source / CLONES):
        details["clones"] = clones
    held, facts = licences(()), read_json(source / FACTS)
    if options.precision not in GGUF:
        if options.format == "onnx":
            details |= write_float_graph(model, kokoro, source, published, fast=options.fast)
        else:
            for graph, part in zip(SPLIT, split_models(kokoro.config, kokoro.weights), strict=True):
                (out / graph.file).write_bytes(part.SerializeToString(deterministic=True))
        _write(out, voice_files(kokoro) | {CONFIG: as_json(kokoro.config.model_dump())})
    else:
        stored: Precision = "q8_0" if options.precision == "q8_0" else "bf16"
        onnx.save(weightless_model(kokoro.config), out / GRAPH)
        if options.format == "crispasr":
            write_crispasr(model, kokoro, stored)
        else:
            given = options.model_spec
            spec = given_spec(given) if given else own_spec(model.name, options.precision, list(kokoro.voices))
            details["model_spec"] = {"file": given.name} if given else {"follows_audiocpp": AUDIOCPP_REVISION}
            paths, tables = library_files(kokoro.languages), library_tables(kokoro.languages)
            hashes = {name: hashlib.sha256(table).hexdigest() for name, table in tables.items()}
            facts["dictionaries"] = hashes | {name: sha256(path) for name, path in paths.items()}
            facts["model_spec"] = read_json(given) if given else json.loads(spec)
            files = {name: path.read_bytes() for name, path in paths.items()} | tables
            files["g2p/versions.json"] = as_json(versions)
            held = licences(files)
            write_audiocpp(model, kokoro, stored, spec, files | licence_files(held))
    _write(out, licence_files(held))
    shutil.copytree(source / "probes", out / "probes")
    Bundle.seal(out, _manifest(options, kokoro, held, details).model_copy(update={"source_facts": facts}))


def _manifest(options: ExportOptions, kokoro: Source, held: list[Licence], details: dict[str, Any]) -> Manifest:
    return Manifest(
        family="kokoro",
        format_version=2 if options.format == "webgpu" else 1,
        format="float" if options.format == "webgpu" else options.format,
        # Later stages make the other ONNX precisions from this one.
        precision=options.precision if options.precision in GGUF else "fp32",
        sample_rate=SAMPLE_RATE,
        weights="real" if (kokoro.origin.base or kokoro.origin).name != STAND_IN else "stand-in",
        source=kokoro.origin.as_json(),
        base_model=kokoro.origin.base.repo if kokoro.origin.base else None,
        licences=held,
        details=details,
    )


def _write(folder: Path, files: Mapping[str, bytes]) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)
