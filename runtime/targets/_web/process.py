"""A program that runs one page of ours, and calls into that page over loopback HTTP."""

import json
import os
import queue
import secrets
import shutil
import struct
import subprocess
import tempfile
import threading
import time
import weakref
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from voxkiln.runtime.errors import TargetUnavailable

CONTENT_TYPES = {".html": "text/html", ".js": "text/javascript", ".mjs": "text/javascript", ".wasm": "application/wasm"}
SECONDS_TO_START = 120


class PageError(Exception):
    """The page's script threw."""


class _Server(ThreadingHTTPServer):
    def __init__(self, files: Mapping[str, Path | bytes]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        # Other users of the machine can reach loopback too, but cannot guess this.
        self.prefix = f"/{secrets.token_urlsafe()}/"
        self.files = dict(files)
        self.calls: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self.answers: queue.SimpleQueue[bytes] = queue.SimpleQueue()


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def do_GET(self) -> None:
        content = self.server.files.get(self._name())
        if content is None:
            self.send_error(404)
        else:
            self._send(content)

    def do_POST(self) -> None:
        """The page posts its last answer, and the response is its next call."""
        if self._name() != "calls":
            self.send_error(404)
            return
        self.server.answers.put(self.rfile.read(int(self.headers.get("Content-Length", 0))))
        if (call := self.server.calls.get()) is not None:
            self._send(call)

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def _name(self) -> str:
        return self.path.removeprefix(self.server.prefix) if self.path.startswith(self.server.prefix) else ""

    def _send(self, content: Path | bytes) -> None:
        with suppress(ConnectionError):
            self.send_response(200)
            self.send_header("Content-Type", CONTENT_TYPES.get(Path(self.path).suffix, "application/octet-stream"))
            self.send_header(
                "Content-Length", str(content.stat().st_size if isinstance(content, Path) else len(content))
            )
            self.send_header("Cache-Control", "no-store")
            self.end_headers()
            if isinstance(content, Path):
                with content.open("rb") as stream:
                    shutil.copyfileobj(stream, self.wfile)
            else:
                self.wfile.write(content)


class PageProcess:
    """Calls into the page. A message is the JSON's length, the JSON, and then raw bytes that the JSON describes."""

    def __init__(
        self,
        name: str,
        command: Callable[[str, Path], Sequence[str | Path]],
        files: Mapping[str, Path | bytes],
        timeout: float,
    ) -> None:
        """`command` is given the address of the files, and a temporary folder for whatever the program writes."""
        self._server = _Server(files)
        self._name, self._timeout = name, timeout
        self._lock = threading.Lock()
        profile = Path(tempfile.mkdtemp(prefix=f"voxkiln-{name.lower()}-"))
        self._log = profile / "stderr.txt"
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                command(f"http://127.0.0.1:{self._server.server_port}{self._server.prefix}", profile),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                # Crash reports, certificates and the caches of fonts and shaders would go to the home folder.
                env=os.environ
                | {f"XDG_{kind}_HOME": str(profile) for kind in ("CONFIG", "CACHE", "DATA")}
                # Chromium makes a socket in TMPDIR, and dies if that path is over 107 bytes.
                | {"TMPDIR": "."},
                cwd=profile,
            )
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        self.close = weakref.finalize(self, _stop, self._process, self._server, profile)
        self._wait(min(timeout, SECONDS_TO_START))

    @property
    def files(self) -> dict[str, Path | bytes]:
        """What the page may fetch, by relative address. Nothing else is served."""
        return self._server.files

    def call(self, function: str, arguments: Mapping[str, Any], payload: bytes = b"") -> tuple[Any, memoryview]:
        header = json.dumps({"function": function, "arguments": arguments}).encode()
        with self._lock:
            self._server.calls.put(struct.pack("<I", len(header)) + header + payload)
            message = self._wait(self._timeout)
        end = 4 + struct.unpack_from("<I", message)[0]
        answer = json.loads(message[4:end])
        if "error" in answer:
            raise PageError(answer["error"])
        return answer["result"], memoryview(message)[end:]

    def _wait(self, seconds: float) -> bytes:
        deadline = time.monotonic() + seconds
        try:
            while self._process.poll() is None and time.monotonic() < deadline:
                with suppress(queue.Empty):
                    return self._server.answers.get(timeout=0.2)
            raise TargetUnavailable(self._why_silent(seconds))
        except BaseException:
            # A late answer would be taken for the next call's.
            self.close()
            raise

    def _why_silent(self, seconds: float) -> str:
        if self._process.poll() is None:
            variable = f"VOXKILN_{self._name.upper()}_TIMEOUT"
            return f"{self._name} did not answer in {seconds:g} s. On a slow adapter, raise {variable}."
        lines = self._log.read_text(errors="replace").strip().splitlines() if self._log.exists() else []
        last = lines[-1][:300] if lines else ""
        return f"{self._name} stopped with exit code {self._process.returncode}. {last}".strip()


def _stop(process: "subprocess.Popen[bytes]", server: _Server, profile: Path) -> None:
    process.terminate()
    try:
        process.wait(10)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
    server.calls.put(None)
    server.shutdown()
    server.server_close()
    shutil.rmtree(profile, ignore_errors=True)
