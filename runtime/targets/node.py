"""onnxruntime-web in Node on Dawn, the WebGPU of Chromium. Unlike Chromium it runs on lavapipe, which has fp16."""

import shlex
from pathlib import Path

from voxkiln.runtime.targets._web import SCRIPTS, OnnxRuntimeWeb, npm_package


class Node(OnnxRuntimeWeb):
    host = "Node"
    programs = ("node",)

    def prepare(self, module: Path) -> tuple[dict[str, Path], str]:
        self._dawn = npm_package("node", "webgpu", "VOXKILN_DAWN", "index.js")
        return {}, module.as_uri()

    def command(self, address: str, folder: Path) -> list[str | Path]:
        # V8 would spend minutes optimising the library's WebAssembly, which only directs the adapter.
        flags = ["--liftoff-only", *shlex.split(self.settings.flags)]
        return [self.program, *flags, SCRIPTS / "node.mjs", address, self._dawn.as_uri()]


TARGET = Node
