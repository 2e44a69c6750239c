"""onnxruntime-web on WebGPU in headless Chromium."""

import os
import shlex
from pathlib import Path

from voxkiln.runtime.targets._web import SCRIPTS, OnnxRuntimeWeb

FLAGS = (
    "--headless",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--enable-unsafe-webgpu",
)


class Chromium(OnnxRuntimeWeb):
    host = "Chromium"
    programs = ("chromium", "chromium-browser", "google-chrome", "chrome")

    def prepare(self, module: Path) -> tuple[dict[str, Path], str]:
        files = {f"ort/{path.name}": path for path in module.parent.iterdir()}
        files |= {path.name: path for path in SCRIPTS.glob("*.mjs")}
        return files | {"index.html": SCRIPTS / "chromium.html"}, f"./ort/{module.name}"

    def command(self, address: str, folder: Path) -> list[str | Path]:
        # Chromium refuses to start as root with its sandbox on.
        unsandboxed = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
        flags = [*FLAGS, *unsandboxed, *shlex.split(self.settings.flags), f"--user-data-dir={folder}"]
        return [self.program, *flags, f"{address}index.html"]


TARGET = Chromium
