"""A voxkiln command that runs as a child process, with its progress read from what it prints."""

import os
import re
import shlex
import subprocess
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, Literal

from voxkiln.runtime.errors import VoxkilnError

MOST_LINES_KEPT, MOST_OUTPUT = 400, 20_000
# Training takes this long, at most, to finish its step and save.
SECONDS_TO_STOP = 60
_STAGE = re.compile(r"(\w+):(?: unchanged)?")
_PROGRESS = re.compile(r"(\d+)/(\d+)\b")


def as_typed(words: Sequence[str]) -> str:
    return shlex.join(["voxkiln", *words])


class Job:
    """Unless the command was stopped, `then` is given its exit code, and may return the result to show."""

    def __init__(self, words: Sequence[str], then: Callable[[int], str | None] | None) -> None:
        self.command = as_typed(words)
        self.state: Literal["running", "stopping", "stopped", "done", "failed"] = "running"
        self._log: deque[str] = deque(maxlen=MOST_LINES_KEPT)
        self._stages: list[str] = []
        self._result, self._started, self._ended = "", time.monotonic(), 0.0
        self._output = tempfile.TemporaryFile()  # noqa: SIM115 - it lasts as long as the process
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "voxkiln.pipeline.cli", *words],
            stdin=subprocess.DEVNULL,
            stdout=self._output,
            stderr=subprocess.PIPE,
            env=os.environ | {"PYTHONIOENCODING": "utf-8"},
            encoding="utf-8",
            errors="replace",
        )
        self._reader = threading.Thread(target=self._follow, args=(then,), daemon=True)
        self._reader.start()

    @property
    def is_running(self) -> bool:
        return self.state in ("running", "stopping")

    def stop(self) -> None:
        if self.state == "running" and self._process.poll() is None:
            self.state = "stopping"
            self._process.terminate()
            timer = threading.Timer(SECONDS_TO_STOP, self._process.kill)
            timer.daemon = True
            timer.start()

    def wait(self) -> None:
        self._reader.join()

    def as_json(self) -> dict[str, Any]:
        log = list(self._log)
        counts = _PROGRESS.search(log[-1]) if log else None
        return {
            "command": self.command,
            "state": self.state,
            "seconds": round((self._ended or time.monotonic()) - self._started),
            "stages": self._stages,
            "fraction": min(1, int(counts[1]) / max(1, int(counts[2]))) if counts else None,
            "log": log,
            "result": self._result,
        }

    def _follow(self, then: Callable[[int], str | None] | None) -> None:
        assert self._process.stderr is not None
        with self._process, self._output:
            for line in filter(None, map(str.rstrip, self._process.stderr)):
                self._log.append(line)
                if stage := _STAGE.fullmatch(line):
                    self._stages.append(stage[1])
            code = self._process.wait()
            self._output.seek(0)
            printed = self._output.read(MOST_OUTPUT).decode(errors="replace").strip()
        if self.state == "stopping":
            self._ended, self.state = time.monotonic(), "stopped"
            return
        error = "\n".join(["", *self._log]).rpartition("\nerror: ")
        self._result = error[2] if code and error[1] else printed or f"It ended with exit code {code}."
        try:
            self._result = (then(code) if then else None) or self._result
        except (VoxkilnError, OSError) as failure:
            self._result, code = str(failure), 1
        self._ended, self.state = time.monotonic(), "failed" if code else "done"
