"""Builds of a toy recipe, in which the Nth change to the disk kills the process or finds the disk full."""

import errno
import json
import os
import shutil
import signal
import sys
import time
from dataclasses import replace
from functools import cache
from pathlib import Path
from unittest import mock

import numpy as np

from voxkiln.export.plan import Plan, Stage
from voxkiln.pipeline import building
from voxkiln.pipeline.output.outcome import conclude
from voxkiln.runtime.bundle.manifest import Bundle, Manifest
from voxkiln.runtime.bundle.probes import Probe
from voxkiln.runtime.options import Options
from voxkiln.runtime.storage import write_json

CHANGES = {"os.mkdir", "os.rename", "os.remove", "os.rmdir"}


class TextOptions(Options):
    text: str
    seconds: float


def write(options, out):
    time.sleep(options.seconds)
    (out / "text").write_text(options.text)


def export(options, out, source):
    (out / "inner").mkdir()
    for name in ("model.onnx", "inner/weights"):
        (out / name).write_text((source / "text").read_text())
    Probe("short", {}, {"output": np.sin(np.arange(9, dtype=np.float32))}).save(out, "model")
    facts = {"family": "vits", "format": "onnx", "precision": "fp32", "sample_rate": 1, "weights": "stand-in"}
    Bundle.seal(out, Manifest(**facts, source={"name": (source / "text").read_text()}, licences=[]))


def quick_report(out, *, bundle, verdict, **_):
    """A fake of `write_report`, whose templates take most of a toy build's time to compile."""
    write_json(out / "report.json", {"verdict": verdict, "checks": [], "bundle": bundle.manifest.model_dump()})
    for name in ("report.html", "model-card.md"):
        (out / name).write_text(bundle.manifest.source["name"])
    return {"report": out / "report.html"}


def build(planned):
    with mock.patch.object(building, "write_report", quick_report):
        return build_with_report(planned)


def build_with_report(planned):
    building.preflight(planned)
    return conclude([building.run_build(planned)], as_json=False)


def recipe(out, text, seconds=0):
    return replace(_planned(text, seconds), out=out)


@cache
def _planned(text, seconds):
    plan = Plan("toy", Path("out"))
    written = plan.add(Stage("write")).runs(write, TextOptions(text=text, seconds=seconds))
    plan.add(Stage("export")).runs(export, Options(), source=written)
    return plan.until(None)


def suffer(fault, number, planned):
    """In a child process. Its exit code is 0 if the build needed fewer changes than `number`."""
    seen = 0

    def watch(event, arguments):
        nonlocal seen
        writes = event == "open" and isinstance(arguments[2], int) and arguments[2] & os.O_CREAT
        if not (writes or event in CHANGES):
            return
        seen += 1
        if fault == "kill" and seen >= number:
            os.kill(os.getpid(), signal.SIGKILL)
        # A disk stays full, but lets go of files.
        if seen >= number and (writes or (event == "os.mkdir" and not Path(arguments[0]).exists())):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    sys.addaudithook(watch)
    try:
        build(planned)
    except OSError as error:
        os._exit(2 if error.errno == errno.ENOSPC else 1)
    os._exit(0 if seen < number else 2)


def main(fault, folder):
    """For each N, leave in `folder/N` what the fault did to a second build. Forking saves the imports."""
    os.environ["VOXKILN_CACHE"] = str(folder / "first" / "cache")
    build(recipe(folder / "first" / "out", "old"))
    codes = []
    while not codes or codes[-1]:
        place = shutil.copytree(folder / "first", folder / str(len(codes) + 1))
        os.environ["VOXKILN_CACHE"] = str(place / "cache")
        planned = recipe(place / "out", "new")
        if not (child := os.fork()):
            suffer(fault, len(codes) + 1, planned)
        codes.append(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    (folder / "codes.json").write_text(json.dumps(codes))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
