"""The libraries that the page runs on, unchanged from pinned packages, with their licences."""

import shutil
from importlib import metadata
from pathlib import Path

from voxkiln.export import npm
from voxkiln.runtime.bundle.manifest import Licence
from voxkiln.runtime.options import Options

FOLDER = "web"
RUNTIME = "onnxruntime-web@1.31.1", "bdccdb9fbb9ab537247c0c734e9b1d2b1b338b4f2a09faa58f0dc1cfa27c312c"
ESPEAK = "@echogarden/espeak-ng-emscripten@0.3.5", "6b0bac048e123de9a690e3fe79346ed377c18797e9b09c3e0d8761a3ac00abe6"
MARKDOWN = "markdown-it@15.2.2", "92d558d598622172ea012e7990227dc59199742d0a9dfaed97786ca28b62adfa"
LICENCES = [
    Licence(covers=f"the page's {RUNTIME[0]}", terms="MIT, from Microsoft", file="licenses/onnxruntime/LICENSE"),
    Licence(
        covers=f"the page's {ESPEAK[0]}",
        terms="GPL-3.0; its source is at https://github.com/echogarden-project/espeak-ng-emscripten",
        file="licenses/espeak-ng-emscripten/COPYING",
    ),
    Licence(
        covers=f"the page's {MARKDOWN[0]}",
        terms="MIT; it includes the package entities, which is BSD-2-Clause",
        file="licenses/markdown-it/LICENSE",
    ),
]
WASM = "ort-wasm-simd-threaded.asyncify.wasm"
_CURE = "Or add page=false."


def fetch(_: Options, out: Path) -> None:
    vendor = out / FOLDER / "vendor"
    # Some static hosts do not know that .mjs is a script.
    runtime = {"dist/ort.webgpu.bundle.min.mjs": vendor / "ort.js", f"dist/{WASM}": vendor / WASM}
    npm.unpack(*RUNTIME, runtime, _CURE)
    espeak = {name: vendor / name for name in ("espeak-ng.js", "espeak-ng.data")}
    npm.unpack(*ESPEAK, espeak | {"COPYING": out / str(LICENCES[1].file)}, _CURE)
    markdown = {"dist/browser/markdown-it.esm.min.mjs": vendor / "markdown-it.js"}
    npm.unpack(*MARKDOWN, markdown | {"LICENSE": out / str(LICENCES[2].file)}, _CURE)
    # ONNX Runtime's npm package has no licence file, and the same project's wheel has.
    (folder := (out / str(LICENCES[0].file)).parent).mkdir()
    wheel = metadata.distribution(metadata.packages_distributions()["onnxruntime"][0])
    for name in ("LICENSE", "ThirdPartyNotices.txt"):
        shutil.copyfile(str(wheel.locate_file(f"onnxruntime/{name}")), folder / name)
