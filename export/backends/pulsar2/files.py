"""The commands that compile a bundle's static graphs, and the files that each needs."""

from pathlib import Path

from voxkiln.runtime.bundle.calibration import CALIBRATION, CONFIGS, archive_name, config_name
from voxkiln.runtime.bundle.manifest import AXMODEL, COMPILING

COMPILED = "compiled"


def graphs_to_compile(folder: Path) -> list[str]:
    """The smallest graph comes first, so that a broken compiler fails early."""
    graphs = (path.stem for path in (folder / CONFIGS).glob("[!.]*.json"))
    return sorted(graphs, key=lambda graph: ((folder / f"{graph}.onnx").stat().st_size, graph))


def files_for(folder: Path, graph: str) -> list[str]:
    archives = sorted(archive_name(graph, path.stem) for path in (folder / CALIBRATION / graph).glob("[!.]*.tar"))
    return [f"{graph}.onnx", config_name(graph), *archives]


def build_arguments(graph: str) -> list[str]:
    output = ["--output_dir", f"{COMPILED}/{graph}", "--output_name", f"{graph}{AXMODEL}"]
    return ["build", "--input", f"{graph}.onnx", "--config", config_name(graph), *output]


def instructions(folder: Path) -> str:
    commands = "".join(f"  pulsar2 {' '.join(build_arguments(graph))}\n" for graph in graphs_to_compile(folder))
    return (
        f"In a copy of the bundle, on a machine with Pulsar2, run:\n{commands}"
        f"Then build again with compiled=THAT_COPY/{COMPILED}, or give pulsar2=COMMAND to have all this done."
    )


def write_instructions(folder: Path) -> None:
    (folder / COMPILING).write_text(f"{instructions(folder)}\n", "utf-8", newline="\n")
