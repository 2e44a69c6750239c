"""Other projects' packages, each set in an environment of its own, since their pins clash with ours."""

import subprocess
import sys
from pathlib import Path

from filelock import FileLock

from bench.benchmark import ROOT
from voxkiln.runtime.storage import sha256


def peer_python(name: str, *pip_flags: str) -> Path:
    """The interpreter of an environment with `tests/peers/NAME.txt` installed."""
    requirements = ROOT / "tests" / "peers" / f"{name}.txt"
    folder = ROOT / "build" / "peers" / name
    python, stamp = folder / "bin" / "python", folder / sha256(requirements)
    with FileLock(folder.with_suffix(".lock")):
        if not stamp.exists():
            subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
            subprocess.run([python, "-m", "pip", "install", "--quiet", *pip_flags, "-r", requirements], check=True)
            stamp.touch()
    return python
