"""Find a voice by catalogue name or path, and gather its files in one folder."""

from pathlib import Path

from voxkiln.export.vits.options import FetchOptions
from voxkiln.runtime.bundle import find_bundle
from voxkiln.runtime.engines.vits.catalogue import CATALOGUE, download
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.storage import link, sha256, write_json
from voxkiln.train.sources.files import CHECKPOINT, ONNX, SourceFiles


def fetch(options: FetchOptions, out: Path) -> None:
    if isinstance(options.source, Path):
        model = _local_model(options.source)
        origin = {"name": model.name}
    else:
        model, revision = download(options.source, options.revision)
        origin = {"name": options.source, "repo": CATALOGUE, "revision": revision}
    files = SourceFiles(out)
    link(model, out / (ONNX if model.suffix == ".onnx" else CHECKPOINT))
    if voice_json := options.voice_json or _json_beside(model):
        link(voice_json, files.voice_json)
    elif files.is_onnx:
        raise InputError(f"{model} needs its {model.name}.json beside it, or voice_json=FILE.")
    if (card := model.with_name(files.model_card.name)).is_file():
        link(card, files.model_card)
    write_json(files.origin_json, origin | {"sha256": sha256(model)})


def _local_model(path: Path) -> Path:
    model = (find_bundle(path) or path) / ONNX if path.is_dir() else path
    if not model.is_file() or model.suffix not in (".onnx", ".ckpt", ".pt", ".pth"):
        raise InputError(f"{path} is not a voice. Give an .onnx file, a .ckpt file or a VITS bundle.")
    return model


def _json_beside(model: Path) -> Path | None:
    candidates = [model.with_name(f"{model.name}.json"), model.with_suffix(".onnx.json"), model.with_suffix(".json")]
    # Trainers leave config.json at the top of lightning_logs/version_N/checkpoints/.
    logs = [folder.parent for folder in model.parents[:3] if folder.name == "lightning_logs"]
    candidates += [folder / "config.json" for folder in (model.parent, *logs)]
    return next((path for path in candidates if path.is_file()), None)
