"""Find a voice by catalogue name, hub id or path, and gather its files in one folder."""

from contextlib import suppress
from pathlib import Path

from voxkiln.export.vits.naming import bundle_history
from voxkiln.export.vits.options import BaseOptions, FetchOptions
from voxkiln.runtime import hub
from voxkiln.runtime.bundle.manifest import MANIFEST, Bundle, download_bundle, find_bundle
from voxkiln.runtime.bundle.origin import Origin
from voxkiln.runtime.engines import is_split
from voxkiln.runtime.engines.vits.catalogue import CATALOGUE, download
from voxkiln.runtime.engines.vits.layout import main_graph
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.storage import link, read_json, write_json
from voxkiln.train.importing.earlier_bundle import EarlierBundle, bundle_made_from
from voxkiln.train.importing.files import CHECKPOINT, ONNX, PUBLISHED_CHECKPOINT, SourceFiles
from voxkiln.train.loop.checkpoints import Summary


def fetch(options: FetchOptions, out: Path) -> None:
    model, origin = _locate(options)
    files, main = SourceFiles(out), ONNX if model.suffix == ".onnx" else CHECKPOINT
    link(model, out / main)
    of_dataset = options.dataset_json if isinstance(options, BaseOptions) and not files.is_onnx else None
    if voice_json := options.voice_json or _json_beside(model) or of_dataset:
        link(voice_json, files.voice_json)
    elif files.is_onnx:
        raise InputError(f"{model} needs its {model.name}.json beside it, or voice_json=FILE.")
    if (card := model.with_name(files.model_card.name)).is_file():
        link(card, files.model_card)
    bundle = _bundle_around(model) if files.is_onnx else bundle_made_from(model)
    if bundle and files.is_onnx:
        write_json(files.history_file, bundle_history(bundle).model_dump())
    if isinstance(options, BaseOptions) and options.base_speaker is not None:
        files.speaker_file.write_text(options.base_speaker, "utf-8")
    origin.seal(out, main)
    # Saved after the seal and so not hashed, since `reproduce` must accept a checkpoint moved from its bundle.
    if bundle:
        EarlierBundle.of(bundle).save(files)


def _locate(options: FetchOptions) -> tuple[Path, Origin]:
    source = options.source
    if isinstance(source, Path):
        model = _local_model(source)
        return model, Origin(name=model.name)
    if published := hub.location(source):
        repo, revision = published
        snapshot = download_bundle(repo, options.revision or revision)
        origin = Origin(name=repo, repo=repo, revision=snapshot.revision)
        if isinstance(options, BaseOptions):
            # A checkpoint is a better base than ONNX, since it has the discriminators and the posterior encoder.
            found = hub.download_matching(repo, [PUBLISHED_CHECKPOINT], revision=snapshot.revision, cure="Try again.")
            if (checkpoint := found.folder / PUBLISHED_CHECKPOINT).is_file():
                return checkpoint, origin
        return _local_model(snapshot.folder), origin
    model, revision = download(source, options.revision)
    return model, Origin(name=source, repo=CATALOGUE, revision=revision)


def _local_model(path: Path) -> Path:
    model = path / ONNX if path.is_dir() else path
    if path.is_dir() and find_bundle(path):
        if (bundle := Bundle.open(path)).manifest.family == "vits" and is_split(bundle):
            raise InputError(
                f"{path} was made for one kind of hardware. Give its source, or a bundle with format=onnx."
            )
        model = bundle.folder / main_graph(bundle)
    if not model.is_file() or model.suffix not in (".onnx", ".ckpt", ".pt", ".pth"):
        raise InputError(f"{path} is not a voice. Give an .onnx file, a .ckpt file or a VITS bundle.")
    return model


def _bundle_around(model: Path) -> Bundle | None:
    """The bundle that lists this model, if any. Another program's manifest.json is ignored."""
    with suppress(InputError):
        if (model.with_name(MANIFEST)).is_file() and model.name in (bundle := Bundle.open(model.parent)).manifest.files:
            return bundle
    return None


def _json_beside(model: Path) -> Path | None:
    candidates = [model.with_name(f"{model.name}.json"), model.with_suffix(".onnx.json"), model.with_suffix(".json")]
    # Trainers leave config.json at the top of lightning_logs/version_N/checkpoints/.
    logs = [folder.parent for folder in model.parents[:3] if folder.name == "lightning_logs"]
    candidates += [folder / "config.json" for folder in (model.parent, *logs)]
    return next((path for path in candidates if path.is_file() and not _is_summary(path)), None)


def _is_summary(path: Path) -> bool:
    """Whether this is the summary beside a voxkiln checkpoint, which describes no voice and holds a time stamp."""
    content = read_json(path)
    return isinstance(content, dict) and content.keys() >= Summary.model_fields.keys()
