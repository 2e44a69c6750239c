"""Write Kokoro as float graphs or as a GGUF, with its probes and licences."""

import hashlib
import json
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import onnx
import onnx_ir as ir

from voxkiln.export.kokoro.float_graph import write_float_graph
from voxkiln.export.kokoro.formats import voice_files, write_audiocpp, write_crispasr
from voxkiln.export.kokoro.graph import split_models, weightless_model
from voxkiln.export.kokoro.licences import licence_files, licences
from voxkiln.export.kokoro.model_spec import AUDIOCPP_REVISION, given_spec, own_spec
from voxkiln.export.kokoro.native import weightless_plan
from voxkiln.export.kokoro.options import ExportOptions, GgufOptions
from voxkiln.export.kokoro.pronunciation import as_json, library_files, library_tables
from voxkiln.export.kokoro.source import CLONES, FACTS, Source
from voxkiln.export.native import write_layer_plan
from voxkiln.runtime.bundle.manifest import Bundle, Licence, Manifest
from voxkiln.runtime.bundle.origin import STAND_IN
from voxkiln.runtime.engines.kokoro.package import CONFIG, GRAPH, MODEL, SAMPLE_RATE, SPLIT, gguf_name
from voxkiln.runtime.storage import read_json, sha256
from voxkiln.runtime.text import espeak

Json = dict[str, Any]


def export(options: ExportOptions, out: Path, source: Path, published: Path | None = None) -> None:
    """The float graphs. `source` is the read stage's folder, and `published` is the fetch stage's."""
    kokoro, details = Source.open(source), {}
    if options.split:
        for graph, part in zip(SPLIT, split_models(kokoro.config, kokoro.weights), strict=True):
            (out / graph.file).write_bytes(part.SerializeToString(deterministic=True))
    else:
        details = write_float_graph(out / MODEL, kokoro, source, published, fast=options.fast)
    _write(out, voice_files(kokoro) | {CONFIG: as_json(kokoro.config.model_dump())})
    _seal(out, kokoro, source, licences(()), details, {}, **options.manifest_fields)


def export_gguf(options: GgufOptions, out: Path, source: Path) -> None:
    kokoro, model, held = Source.open(source), out / gguf_name(options.precision), licences(())
    facts: Json = {}
    onnx.save(graph := weightless_model(kokoro.config), out / GRAPH)
    plan = weightless_plan(ir.from_proto(graph), kokoro.config, model.name)
    details: Json = {"side_files": write_layer_plan(plan, out)}
    if options.format == "crispasr":
        write_crispasr(model, kokoro, options.precision)
    else:
        given = options.model_spec
        spec = given_spec(given) if given else own_spec(model.name, options.precision, list(kokoro.voices))
        details["model_spec"] = {"file": given.name} if given else {"follows_audiocpp": AUDIOCPP_REVISION}
        paths, tables = library_files(kokoro.languages), library_tables(kokoro.languages)
        hashes = {name: hashlib.sha256(table).hexdigest() for name, table in tables.items()}
        facts["dictionaries"] = hashes | {name: sha256(path) for name, path in paths.items()}
        facts["model_spec"] = read_json(given) if given else json.loads(spec)
        files = {name: path.read_bytes() for name, path in paths.items()} | tables
        files["g2p/versions.json"] = as_json(_front_end_versions(kokoro))
        held = licences(files)
        write_audiocpp(model, kokoro, options.precision, spec, files | licence_files(held))
    _seal(out, kokoro, source, held, details, facts, format=options.format, precision=options.precision)


def _front_end_versions(kokoro: Source) -> dict[str, str]:
    return kokoro.versions | {"eSpeak NG": espeak.version()}


def _seal(
    out: Path, kokoro: Source, source: Path, held: list[Licence], details: Json, facts: Json, **fields: Any
) -> None:
    _write(out, licence_files(held))
    shutil.copytree(source / "probes", out / "probes")
    clones = {"clones": cloned} if (cloned := read_json(source / CLONES)) else {}
    manifest = Manifest(
        family="kokoro",
        sample_rate=SAMPLE_RATE,
        weights="real" if (kokoro.origin.base or kokoro.origin).name != STAND_IN else "stand-in",
        source=kokoro.origin.as_json(),
        base_model=kokoro.origin.base.repo if kokoro.origin.base else None,
        licences=held,
        details={"languages": kokoro.languages, "front_end": _front_end_versions(kokoro), **clones, **details},
        source_facts=read_json(source / FACTS) | facts,
        **fields,
    )
    Bundle.seal(out, manifest)


def _write(folder: Path, files: Mapping[str, bytes]) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)
