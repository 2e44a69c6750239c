"""Voices that come without a manifest: an .onnx file with its JSON, by path or by catalogue name."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from voxkiln.runtime.bundle.manifest import Bundle, FileRecord, Manifest, find_bundle
from voxkiln.runtime.engines.phoonnx import index
from voxkiln.runtime.engines.phoonnx.files import SIDE_FILES, sample_rate_in
from voxkiln.runtime.engines.vits import catalogue
from voxkiln.runtime.engines.vits.layout import CONFIG, MODEL
from voxkiln.runtime.engines.vits.voice import LARGEST_JSON_BYTES, follows_piper, read_voice, require_a_front_end
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.native.layer_plan import LayerPlan
from voxkiln.runtime.plans.bare import proven_plan
from voxkiln.runtime.storage import read_json, require_utf8

LONGEST_HOP = 8192


@dataclass(frozen=True)
class BareVoice(Bundle):
    """A voice with a bundle's interface. Its manifest exists only in memory, and it has no hashes or probes."""

    paths: dict[str, Path]

    def file(self, name: str) -> Path:
        return self.paths[name]

    def check_hashes(self) -> None:
        pass

    def layer_plan(self) -> LayerPlan | None:
        return proven_plan(self) if self.manifest.family == "vits" else None

    @property
    def label(self) -> str:
        return f"{self.manifest.source['name']} (a bare voice, not verified)"


def open_bare(source: str | Path) -> BareVoice | None:
    """None for anything that is not meant as a bare voice."""
    path = Path(source).expanduser()
    if path.is_dir():
        return None if find_bundle(path) else _in_folder(path)
    if path.is_file():
        # People name the JSON as often as the model.
        model = path.with_suffix("") if path.name.endswith(".onnx.json") else path
        return _described(model, model.stem) if model.suffix == ".onnx" and model.is_file() else None
    name = str(source)
    if catalogue.is_name(name):
        return _described(catalogue.download(name)[0], name)
    if index.has(name):
        return _described(index.download(name), name, index.overrides(name))
    return None


def _in_folder(folder: Path) -> BareVoice | None:
    # A bundle that has lost its manifest is damaged, not bare.
    models = [] if (folder / "probes").is_dir() else sorted(folder.glob("[!.]*.onnx"))
    if len(models) > 1:
        raise InputError(f"{folder} has no manifest.json, and {len(models)} .onnx files. Name one, as in {models[0]}.")
    return _described(models[0], folder.resolve().name) if models else None


def _described(model: Path, name: str, overrides: dict[str, str] | None = None) -> BareVoice:
    candidates = (model.with_name(f"{model.name}.json"), model.with_suffix(".json"), model.with_name("config.json"))
    config = next((path for path in candidates if path.is_file()), None)
    if config is None:
        raise InputError(f"{model} needs the JSON that came with it, as {model.name}.json or config.json beside it.")
    content = read_json(config, LARGEST_JSON_BYTES)
    if not isinstance(content, dict):
        raise InputError(f"{config} is not a voice description. Use the JSON that came with the voice.")
    require_utf8(model)
    require_a_front_end(content, config)
    if not isinstance(hop_length := content.get("hop_length") or 256, int) or not 0 < hop_length <= LONGEST_HOP:
        raise InputError(
            f"{config}: hop_length has to be from 1 to {LONGEST_HOP}. Use the JSON that came with the voice."
        )
    paths = {MODEL: model, CONFIG: config}
    details: dict[str, Any] = {"bare": True, "hop_length": hop_length}
    if follows_piper(content) and not overrides:
        voice = read_voice(config)
        family, sample_rate, speed = "vits", voice.sample_rate, voice.speed
    else:
        family, sample_rate, speed = "phoonnx", sample_rate_in(content, config), 1.0
        paths |= {file: model.with_name(file) for file in SIDE_FILES if model.with_name(file).is_file()}
        details["overrides"] = overrides or {}
    manifest = Manifest(
        family=family,
        format="onnx",
        precision="as published",
        sample_rate=sample_rate,
        speed=speed,
        weights="real",
        source={"name": name},
        licences=[],
        details=details,
        files={file: FileRecord(sha256="", bytes=path.stat().st_size) for file, path in paths.items()},
    )
    return BareVoice(model.parent, manifest, paths)
