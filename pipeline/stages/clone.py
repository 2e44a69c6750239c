"""The stages between a clone's fit and Kokoro's exporter, which takes the result as it takes any other source."""

import shutil
import tempfile
from pathlib import Path

from voxkiln.export.kokoro import export, fetch, source
from voxkiln.export.kokoro.checkpoint import write_checkpoint, write_styles
from voxkiln.export.kokoro.cloned_voice import ClonedVoice
from voxkiln.export.kokoro.options import ExportOptions, FetchOptions
from voxkiln.pipeline.stages.clone_options import FoldOptions, KeepOptions
from voxkiln.runtime.bundle.origin import STAND_IN, Origin
from voxkiln.runtime.console import note
from voxkiln.runtime.engines.kokoro.package import CONFIG, Styles
from voxkiln.runtime.options import Options, narrowed
from voxkiln.runtime.storage import digest, files_under, remembered_sha256, replacing, set_aside, sha256, write_json
from voxkiln.train.clone.cloning import clone, model_for
from voxkiln.train.clone.options import FitOptions
from voxkiln.train.clone.result import Clone
from voxkiln.train.data.prepared import Prepared
from voxkiln.train.kokoro.config import read_config


def fit(options: FitOptions, out: Path, prepared: Path, stock: Path) -> None:
    config, origin = read_config(stock / CONFIG), Origin.read(stock)
    model = model_for(options, config, source.weights_in(stock, config))
    data, voices = Prepared.open(prepared), source.voices_in(stock)
    clone(options, data, model, voices, digest(origin.files), stand_in=origin.name == STAND_IN).save(out)


def fold(options: FoldOptions, out: Path, fit: Path, stock: Path) -> None:
    """Save the fit in the layout of Kokoro's makers: a checkpoint, its config, and a folder of voices."""
    fitted, model_sha256 = Clone.open(fit), None
    if fitted.offsets:
        config = read_config(stock / CONFIG)
        write_checkpoint(out / fetch.CHECKPOINT, fitted.folded_into(source.weights_in(stock, config)))
        shutil.copyfile(stock / CONFIG, out / CONFIG)
        model_sha256 = sha256(out / fetch.CHECKPOINT)
    voice = _write_voice(out, fitted.voice_name(options.name), fitted.styles)
    write_styles(voice.with_suffix(".pt"), fitted.styles)
    facts = ClonedVoice(
        **fitted.facts.model_dump(exclude={"sex"}),
        fit="full" if fitted.offsets else "style",
        base=Origin.read(stock).model_copy(update={"files": {}}),
        model_sha256=model_sha256,
    )
    write_json(voice.with_suffix(".json"), facts.model_dump(exclude_defaults=True))


def keep(options: KeepOptions, out: Path, folded: Path) -> None:
    """Copy the fitted files to the user's folder, for `build kokoro` to use later, and gather them for export."""
    kept = options.folder.expanduser()
    wanted, present = ({n: remembered_sha256(p) for n, p in files_under(each).items()} for each in (folded, kept))
    if present != wanted:
        if present:
            # An earlier fit is never overwritten, since its recordings may be gone by now.
            set_aside(kept)
        for name in wanted:
            with replacing(kept / name) as scratch:
                shutil.copyfile(folded / name, scratch)
    note(f"  the fitted voice is kept in {kept}")
    _gather(options, out, folded)


def fitted_baseline(options: FoldOptions, out: Path, fit: Path, stock: Path) -> None:
    """A plain bundle of another fit, to be scored beside the clone."""
    with tempfile.TemporaryDirectory() as folder:
        fold(options, Path(folder), fit, stock)
        _plain_bundle(options, out, Path(folder))


def starting_baseline(options: FoldOptions, out: Path, fit: Path) -> None:
    """A plain bundle of the voice that the fit began with."""
    fitted = Clone.open(fit)
    with tempfile.TemporaryDirectory() as folder:
        _write_voice(Path(folder), fitted.voice_name("start"), fitted.starting_styles)
        _plain_bundle(options, out, Path(folder))


def _write_voice(folder: Path, name: str, styles: Styles) -> Path:
    (file := folder / "voices" / f"{name}.bin").parent.mkdir()
    file.write_bytes(styles.astype("<f4").tobytes())
    return file


def _gather(options: FoldOptions, out: Path, folded: Path) -> None:
    """A voice with no checkpoint of its own is spoken by the stock model."""
    own = {"source": folded / fetch.CHECKPOINT, "revision": None} if (folded / fetch.CHECKPOINT).exists() else {}
    fetch.fetch(narrowed(FetchOptions, options, **own, voices=folded / "voices"), out)


def _plain_bundle(options: FoldOptions, out: Path, folded: Path) -> None:
    (fetched := folded / "fetched").mkdir()
    (read := folded / "read").mkdir()
    _gather(options, fetched, folded)
    source.read(Options(), read, fetched)
    export.export(ExportOptions(fast=False), out, read)
