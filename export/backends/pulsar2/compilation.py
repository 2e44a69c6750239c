"""The compile stage: run Pulsar2, adopt what it built elsewhere, or say how to."""

import shutil
from pathlib import Path

from voxkiln.export.backends.pulsar2.files import (
    COMPILED,
    build_arguments,
    files_for,
    graphs_to_compile,
    instructions,
)
from voxkiln.export.backends.pulsar2.options import CompileOptions
from voxkiln.runtime.bundle.manifest import AXMODEL, Bundle
from voxkiln.runtime.console import note
from voxkiln.runtime.engines import family_of
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.speaker import Speaker
from voxkiln.runtime.storage import digest, sha256
from voxkiln.runtime.targets._axmodel import port_mismatch, read_ports
from voxkiln.runtime.targets.pulsar2 import Pulsar2Command
from voxkiln.runtime.verification.checks import Check, write_checks
from voxkiln.runtime.verification.tolerances import SIMULATED


def compile_graphs(options: CompileOptions, out: Path, static: Path) -> None:
    graphs, bundle = graphs_to_compile(static), Bundle.open(static).linked_into(out)
    if not (options.compiled or options.pulsar2):
        bundle.resealed()
        write_checks(out, [Check("compile", None, "not_run", reason=f"no compiler was given. {instructions(static)}")])
        return
    for graph in graphs:
        model = _adopted(options, options.compiled, graph) if options.compiled else _compiled(options, static, graph)
        _check_ports(model, static / f"{graph}.onnx")
        shutil.copyfile(model, out / f"{graph}{AXMODEL}")
    # What each check measures in simulated U16 arithmetic sets that check's tolerance on the card.
    with Speaker(bundle := bundle.resealed(), "u16") as speaker:
        checks = family_of(bundle).verifier(bundle).replay(speaker.engine)
        figures = {check.name: check.value for check in checks if check.target and check.value is not None}
    bundle.amend(precision="u16", details=bundle.manifest.details | {SIMULATED: figures})
    how = "adopted" if options.compiled else "compiled"
    write_checks(out, [Check("compile", None, "passed", reason=f"{len(graphs)} graphs {how}, with the right inputs")])


def _compiled(options: CompileOptions, static: Path, graph: str) -> Path:
    """A graph takes up to half an hour, so one that is finished is kept for the next run."""
    work = Path(options.work).expanduser().absolute()
    model, log = work / COMPILED / graph / f"{graph}{AXMODEL}", work / f"{graph}.log"
    files, stamp = files_for(static, graph), work / f"{graph}.done"
    key = digest([options.pulsar2, [sha256(static / name) for name in files]])
    if model.is_file() and stamp.is_file() and stamp.read_text("ascii") == f"{key} {sha256(model)}":
        note(f"  {graph}: compiled before")
        return model
    for name in files:
        (work / name).parent.mkdir(parents=True, exist_ok=True)
        # A link would dangle inside a container.
        shutil.copyfile(static / name, work / name)
    model.unlink(missing_ok=True)
    note(f"  {graph}: compiling, which can take half an hour. Follow it in {log}")
    Pulsar2Command(str(options.pulsar2)).run(build_arguments(graph), work, log, [model])
    stamp.write_text(f"{key} {sha256(model)}", "ascii")
    for name in files:
        (work / name).unlink()
    return model


def _adopted(options: CompileOptions, folder: Path, graph: str) -> Path:
    for name in filter(None, (graph, options.other_names.get(graph))):
        found = sorted(folder.rglob(f"{name}{AXMODEL}"))
        if len({sha256(path) for path in found}) > 1:
            raise InputError(f"{found[0]} and {found[-1]} differ. Give a compiled= folder with only one of them.")
        if found:
            return found[0]
    raise InputError(
        f"compiled={folder} has no {graph}{AXMODEL}. Compile it, or give the keys of the build that was compiled."
    )


def _check_ports(model: Path, source: Path) -> None:
    (inputs, outputs), (wanted_inputs, wanted_outputs) = read_ports(model), read_ports(source)
    fault = port_mismatch(inputs, wanted_inputs)
    if fault is None and list(outputs.values()) != list(wanted_outputs.values()):
        fault = f"it gives {', '.join(map(str, outputs.values()))}"
    if fault:
        raise InputError(f"{model} was not compiled from {source.name}: {fault}. Compile it again.")
