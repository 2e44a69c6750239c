"""Find the model on the hub, in a folder or as a stand-in, and refuse it early if it is not Supertonic."""

from pathlib import Path

from voxkiln.convert.graphs import load, names
from voxkiln.export.sources import download
from voxkiln.export.supertonic.options import FetchOptions
from voxkiln.export.supertonic.source import GRAPHS, LICENCE, REQUIRED
from voxkiln.runtime.bundle.manifest import find_bundle
from voxkiln.runtime.bundle.origin import STAND_IN, Origin
from voxkiln.runtime.engines.supertonic import layout
from voxkiln.runtime.engines.supertonic.host import Host
from voxkiln.runtime.engines.supertonic.styles import read_style
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.storage import link
from voxkiln.runtime.targets.cpu import Cpu

REPO, REVISION = "Supertone/supertonic-3", "724fb5abbf5502583fb520898d45929e62f02c0b"
_CURE = (
    f"Give source=FOLDER, a copy of the repository with onnx/ and {layout.VOICES}/ "
    "(the makers' package keeps one in ~/.cache/supertonic3), or try source=stand-in."
)


def fetch(options: FetchOptions, out: Path, stand_in: Path | None = None) -> None:
    folder, origin = (stand_in, Origin(name=STAND_IN)) if stand_in else _locate(options)
    if missing := [name for name in REQUIRED if not (folder / name).is_file()]:
        raise InputError(f"{options.source} has no {missing[0]}. {_CURE}")
    Host(folder.joinpath, Cpu().open)
    for name in GRAPHS:
        _check_interface(folder, name)
    voices = _voices_in(folder / layout.VOICES) | (_voices_in(options.styles) if options.styles else {})
    for name, path in voices.items():
        link(path, out / layout.VOICES / name)
    for name in (*REQUIRED, LICENCE):
        if (folder / name).is_file():
            link(folder / name, out / name)
    origin.seal(out, layout.ESTIMATOR)


def _locate(options: FetchOptions) -> tuple[Path, Origin]:
    source = options.source
    if isinstance(source, Path):
        # People also point at onnx/, where the graphs are.
        folder = source.parent if (source / Path(layout.CONFIG).name).is_file() else find_bundle(source) or source
        return folder, Origin(name=folder.name)
    repo, revision = options.on_the_hub(_CURE)
    patterns = [*REQUIRED, f"{layout.VOICES}/*.json", LICENCE]
    return download(repo, revision or (REVISION if repo == REPO else None), patterns, _CURE)


def _check_interface(folder: Path, name: str) -> None:
    graph, (inputs, output) = load(folder / name).graph, GRAPHS[name]
    found = names(value for value in graph.inputs if not value.is_initializer())
    if set(found) != set(inputs) or names(graph.outputs) != [output]:
        raise InputError(
            f"{folder / name} goes from {', '.join(found)} to {', '.join(names(graph.outputs))}.\n"
            f"Supertonic 3's goes from {', '.join(inputs)} to {output}. Give the makers' own graphs."
        )


def _voices_in(place: Path) -> dict[str, Path]:
    # Names that start with a dot are metadata files that macOS leaves in archives.
    files = [place] if place.is_file() else sorted(place.glob("[!.]*.[jJ][sS][oO][nN]"))
    if not files:
        raise InputError(f"{place} holds no voices. It needs at least one .json style file.")
    for file in files:
        read_style(file)
    return {f"{file.stem}.json": file for file in files}
