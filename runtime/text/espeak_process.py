"""Calls to eSpeak NG, which runs in a child process. It overflows its buffers on some texts, and may then crash.

A crash there fails one call, and the next call starts a new process. eSpeak has one global state, so calls take turns.
"""

import atexit
import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

import espeakng_loader

from voxkiln.runtime.errors import InputError, SetupError

_PROGRAM = Path(__file__).with_name("espeak_library.py")


class EspeakCrashed(InputError):
    """eSpeak NG crashed or got stuck on a text. It can still read other texts."""


class EspeakProcess:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._child: subprocess.Popen[bytes] | None = None
        self.crashes = 0

    def call(self, method: str, *arguments: object) -> Any:
        """The result of a method of `espeak_library.Library`."""
        with self._lock:
            # An earlier text may have damaged the process, or the system may have killed it. Only a crash of a new
            # process is this call's fault.
            answer = self._exchange(method, *arguments) or self._exchange(method, *arguments)
            if not answer and not self._exchange("version"):
                raise SetupError("eSpeak NG does not start on this machine. Reinstall espeakng-loader.")
        if not answer:
            raise EspeakCrashed("eSpeak NG crashed")
        if "error" in answer:
            raise SetupError(answer["error"])
        return answer["result"]

    def stop(self) -> None:
        child, self._child = self._child, None
        if child:
            child.kill()
            # Leaving the block closes the pipes and waits. A call that was cut short may be left unsent.
            with suppress(OSError), child:
                pass

    def forget(self) -> None:
        """After a fork. The copy must not share its parent's pipes, or wait for a lock that a lost thread holds."""
        child, self._child, self._lock = self._child, None, threading.Lock()
        if child and child.stdin and child.stdout:
            for pipe in (child.stdin, child.stdout):
                pipe.raw.close()  # type: ignore[attr-defined]
            child.returncode = 0

    def _exchange(self, *call: object) -> dict[str, Any] | None:
        """Send one call and return its answer, or None if the process died."""
        self._child = child = self._child or _started()
        assert child.stdin and child.stdout
        answer = None
        try:
            with suppress(OSError, ValueError):
                child.stdin.write(json.dumps(call).encode() + b"\n")
                child.stdin.flush()
                answer = dict(json.loads(child.stdout.readline()))
            self.crashes += answer is None
        finally:
            # Also after an interrupt, or the next call would get this one's answer.
            if answer is None:
                self.stop()
        return answer


def _started() -> "subprocess.Popen[bytes]":
    # -P and -S keep the program's folder and the installed packages off its import path.
    paths = (_PROGRAM, espeakng_loader.get_library_path(), espeakng_loader.get_data_path())
    return subprocess.Popen(
        [sys.executable, "-P", "-S", *paths], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    )


ESPEAK = EspeakProcess()
atexit.register(ESPEAK.stop)
if sys.platform != "win32":
    os.register_at_fork(after_in_child=ESPEAK.forget)
