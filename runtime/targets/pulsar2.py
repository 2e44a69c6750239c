"""Axera's compiler, and its simulator: `pulsar2 run` computes on an x86 host what the card would."""

import os
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxkiln.runtime.bundle.probes import Tensors
from voxkiln.runtime.errors import CheckFailed, TargetUnavailable
from voxkiln.runtime.targets import Graph
from voxkiln.runtime.targets._axmodel import AxmodelTarget, checked_inputs, read_ports

VARIABLE = "VOXKILN_PULSAR2"
# Stands for the working folder, for a command that has to mount it.
FOLDER = "{dir}"
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_USER_FLAG = re.compile(r"-u|--user(=|$)")
# As Docker says it, and as Podman does under Docker's name.
_ROOTLESS = re.compile(rb"^\s*rootless(: true)?\s*$", re.MULTILINE)
_COMPLAINT = re.compile(r"error|exception|fail", re.IGNORECASE)


class Pulsar2Command:
    """A command that starts Pulsar2. It runs in one folder and gets relative paths, so it can be a container."""

    def __init__(self, text: str) -> None:
        try:
            # Windows paths are full of backslashes, which are no escapes there.
            words = shlex.split(text.replace("\\", "\\\\") if os.name == "nt" else text)
        except ValueError as error:
            raise TargetUnavailable(f"The pulsar2 command {text!r} cannot be read: {error}.") from None
        program = shutil.which(os.path.expanduser(words[0])) if words else None  # noqa: PTH111 - Path drops "./"
        if program is None:
            raise TargetUnavailable(
                f"Pulsar2 was not found as {text!r}. Set {VARIABLE} to its path, or to a command such as "
                f"'docker run --rm -v {FOLDER}:/data -w /data pulsar2:7.0 pulsar2'."
            )
        self._words = [str(Path(program).absolute()), *words[1:]]

    def run(self, arguments: Sequence[str], folder: Path, log: Path, products: Sequence[Path]) -> None:
        """Raises CheckFailed, with the cause and the log's place, unless it succeeds and writes `products`."""
        words = [word.replace(FOLDER, str(folder.absolute())) for word in _as_the_user(tuple(self._words))]
        with log.open("wb") as output:
            code = subprocess.call(
                [*words, *arguments], cwd=folder, stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.STDOUT
            )
        missing = [path.name for path in products if not path.is_file()]
        if code or missing:
            ending = f"ended with code {code}" if code else f"wrote no {missing[0]}"
            # These codes mean SIGKILL, directly or through Docker, which the kernel sends when memory runs out.
            cause = "it was killed, probably for lack of memory" if code in (-9, 137) else _cause(log)
            raise CheckFailed(f"pulsar2 {' '.join(arguments[:3])} {ending}: {cause}.\nIts log is {log}")


@cache
def _as_the_user(words: tuple[str, ...]) -> tuple[str, ...]:
    """Add --user to a Docker command, so that its files are not owned by root. Rootless Docker needs no flag."""
    if "run" not in words or not hasattr(os, "getuid") or any(map(_USER_FLAG.match, words)):
        return words
    program, rest = words[: words.index("run")], words[words.index("run") + 1 :]
    if "docker" not in (Path(word).name for word in program):
        return words
    daemon = subprocess.run([*program, "info"], stdin=subprocess.DEVNULL, capture_output=True).stdout
    if _ROOTLESS.search(daemon):
        return words
    # That user has no home in the image.
    return (*program, "run", "--user", f"{os.getuid()}:{os.getgid()}", "--env", "HOME=/tmp", *rest)


def _cause(log: Path) -> str:
    lines = [line.strip() for line in _COLOUR.sub("", log.read_text("utf-8", "replace")).splitlines() if line.strip()]
    return (list(filter(_COMPLAINT.search, lines)) or lines or ["it printed nothing"])[-1][:300].rstrip(".")


def _file_name(tensor: str) -> str:
    return re.sub(r"[^a-zA-Z0-9_-]", "_", tensor) + ".bin"


class _Simulation(Graph):
    def __init__(self, command: Pulsar2Command, model: Path, folder: Path) -> None:
        self._command, self._model, self._folder = command, model, folder
        self._inputs, self._outputs = read_ports(model)
        # A link would dangle inside a container.
        shutil.copyfile(model, folder / model.name)

    def run(self, inputs: Tensors) -> dict[str, NDArray[Any]]:
        # The vendor's examples all give a list of cases, so this is a list of one.
        (self._folder / "list.txt").write_bytes(b"0\n")
        for side in ("inputs", "outputs"):
            (self._folder / side / "0").mkdir(parents=True, exist_ok=True)
        for name, array in checked_inputs(self._model, self._inputs, inputs).items():
            array.tofile(self._folder / "inputs" / "0" / _file_name(name))
        files = {name: self._folder / "outputs" / "0" / _file_name(name) for name in self._outputs}
        for stale in files.values():
            stale.unlink(missing_ok=True)
        # Outside the working folder, so that it outlives a failure.
        log = self._folder.with_name(f"{self._folder.name}.log")
        arguments = ["--model", self._model.name, "--input_dir", "inputs", "--output_dir", "outputs"]
        self._command.run(["run", *arguments, "--list", "list.txt"], self._folder, log, list(files.values()))
        log.unlink()
        return {name: self._read(name, file) for name, file in files.items()}

    def _read(self, name: str, file: Path) -> NDArray[Any]:
        port = self._outputs[name]
        values = np.fromfile(file, port.dtype)
        if values.size != np.prod(port.shape):
            raise CheckFailed(f"pulsar2 run gave {values.size} values for {name} of {self._model.name}, a {port}.")
        return values.reshape(port.shape)


class Pulsar2(AxmodelTarget):
    def __init__(self, command: str | None = None) -> None:
        self._text = command or os.environ.get(VARIABLE) or "pulsar2"
        self._command = Pulsar2Command(self._text)
        self._folders: list[tempfile.TemporaryDirectory[str]] = []

    def open_compiled(self, model: Path) -> Graph:
        self._folders.append(tempfile.TemporaryDirectory(prefix="voxkiln-pulsar2-", ignore_cleanup_errors=True))
        return _Simulation(self._command, model, Path(self._folders[-1].name))

    def describe(self) -> str:
        return f"the simulator of `{self._text}`"

    def close(self) -> None:
        while self._folders:
            self._folders.pop().cleanup()


TARGET = Pulsar2
