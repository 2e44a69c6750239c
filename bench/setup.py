"""The benchmark's keys, and what a row needs before it can be timed."""

import subprocess
import sys
from pathlib import Path

from pydantic import PositiveInt

from bench.benchmark import Absent
from bench.environments import peer_python
from voxkiln.runtime.bundle.manifest import find_bundle
from voxkiln.runtime.errors import CheckFailed
from voxkiln.runtime.options import ExistingPath, ListOf, Options


class Setup(Options):
    # Modules of bench/. None is all of them.
    rows: ListOf[str] | None = None
    # Only the benchmarks whose title holds this text.
    only: str = ""
    threads: ListOf[PositiveInt] = (1, 2)
    rounds: PositiveInt | None = None
    out: Path = Path("out/bench")
    # False keeps the bundles that an earlier run left in `out`, even if the code has changed since.
    rebuild: bool = True
    # The interpreter of an environment with Piper's trainer built from source, to time instead of its wheel.
    piper_trainer: ExistingPath | None = None

    def bundle(self, name: str, recipe: str, *keys: str, until: str = "export") -> Path:
        folder = self.out / name
        if self.rebuild or find_bundle(folder) is None:
            words = ["build", recipe, f"out={folder}", f"until={until}", *keys]
            if subprocess.run([sys.executable, "-m", "voxkiln.pipeline.cli", *words], stdout=sys.stderr).returncode:
                raise CheckFailed(f"`voxkiln {' '.join(words)}` failed, so there is nothing to time.")
        return folder / "bundle"

    def peer(self, name: str, *pip_flags: str) -> Path | Absent:
        try:
            return peer_python(name, *pip_flags)
        except subprocess.CalledProcessError:
            return Absent(f"pip could not install tests/peers/{name}.txt")
