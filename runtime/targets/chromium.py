"""onnxruntime-web on WebGPU in headless Chromium. The page and the library come from this machine alone."""

import itertools
import os
import shlex
import shutil
import weakref
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import PositiveFloat

from voxkiln.runtime.bundle.probes import Tensors
from voxkiln.runtime.errors import CheckFailed, InputError, ModelFault, SetupError, TargetUnavailable, first_line
from voxkiln.runtime.options import Options, parse
from voxkiln.runtime.targets import Graph, GraphTarget
from voxkiln.runtime.targets._browser import Browser, PageError
from voxkiln.runtime.targets._graph_facts import GraphFacts

PROGRAMS = ("chromium", "chromium-browser", "google-chrome", "chrome")
# The library holds two WebGPU backends: the C++ provider, and the older JSEP, written in TypeScript.
MODULES = {"native": "ort.webgpu.min.mjs", "jsep": "ort.all.min.mjs"}
PAGE = b'<!doctype html><title>voxkiln</title><script type="module" src="page.js"></script>'


class ChromiumSettings(Options):
    """Each setting is read from an environment variable: VOXKILN_ and the setting's name in capitals."""

    chromium: str | None = None
    chromium_backend: Literal["native", "jsep"] = "native"
    chromium_flags: str = ""
    chromium_timeout: PositiveFloat = 600
    onnxruntime_web: Path = Path("node_modules/onnxruntime-web")


def _variable(field: str) -> str:
    return f"VOXKILN_{field.upper()}"


@dataclass(frozen=True)
class Resident:
    """A tensor that stayed in the page. It is released once nothing here refers to it."""

    handle: int


class Chromium(GraphTarget):
    def __init__(self) -> None:
        given = {name: value for name in ChromiumSettings.model_fields if (value := os.environ.get(_variable(name)))}
        try:
            settings = parse(ChromiumSettings, given, _variable)
        except InputError as error:
            raise SetupError(str(error)) from None
        program = next(filter(None, map(shutil.which, [settings.chromium] if settings.chromium else PROGRAMS)), None)
        if program is None:
            raise TargetUnavailable(
                "Target chromium needs Chromium. Install it, or set VOXKILN_CHROMIUM to the program."
            )
        library, module = settings.onnxruntime_web.expanduser() / "dist", MODULES[settings.chromium_backend]
        if not (library / module).is_file():
            raise TargetUnavailable(
                f"Target chromium found no {library / module}. Run `npm install onnxruntime-web` here, "
                "or set VOXKILN_ONNXRUNTIME_WEB to that package's folder."
            )
        files: dict[str, Path | bytes] = {f"ort/{path.name}": path for path in library.iterdir()}
        files |= {"index.html": PAGE, "page.js": Path(__file__).with_name("_chromium_page.js")}
        flags = ["--enable-unsafe-webgpu", *shlex.split(settings.chromium_flags)]
        self._backend = settings.chromium_backend
        self._sessions = itertools.count()
        self._unreferenced: list[int] = []
        self._browser = Browser(program, flags, files, settings.chromium_timeout)
        try:
            self._found, _ = self._browser.call("start", {"module": f"./ort/{module}"})
        except PageError as error:
            self.close()
            raise TargetUnavailable(f"Target chromium did not start: {first_line(error)}.") from None

    def open(self, model: Path | bytes) -> Graph:
        facts = GraphFacts.read(model)
        # JSEP would run an fp16 graph without shader-f16, and give wrong values.
        if facts.uses_fp16 and not self._found["fp16"]:
            raise TargetUnavailable(
                f"{facts.label} is fp16, and Chromium's adapter lacks shader-f16. Use a GPU, or precision=fp32."
            )
        graph, placed = self._open(model, facts, "webgpu")
        if placed["onCpu"] is None:
            raise CheckFailed(f"onnxruntime-web did not log where {facts.label} runs. Use a release from 1.31.")
        facts.require_on_device(placed["onCpu"])
        return graph

    def open_on_host(self, model: Path | bytes) -> Graph:
        return self._open(model, GraphFacts.read(model), "wasm")[0]

    def describe(self) -> str:
        found = self._found
        return (
            f"onnxruntime-web {found['version']} ({self._backend} backend) in {found['browser']} on {found['adapter']}"
            f"{', a software adapter' if found['software'] else ''}, "
            f"{'with' if found['fp16'] else 'without'} shader-f16"
        )

    def close(self) -> None:
        self._browser.close()

    def run(self, session: int, label: str, inputs: Mapping[str, Any], fetch: list[str] | None) -> dict[str, Any]:
        """Run an open graph. With `fetch` None, every output comes back."""
        described: dict[str, Any] = {}
        payload = bytearray()
        for name, value in inputs.items():
            if isinstance(value, Resident):
                described[name] = {"handle": value.handle}
            else:
                span = [len(payload), len(payload) + value.nbytes]
                described[name] = {"type": value.dtype.name, "dims": value.shape, "span": span}
                payload += value.tobytes()
        release = [self._unreferenced.pop() for _ in range(len(self._unreferenced))]
        arguments = {"session": session, "inputs": described, "fetch": fetch, "release": release}
        outputs, content = self._call(f"run {label}", "run", arguments, bytes(payload))
        return {name: self._tensor(output, content) for name, output in outputs.items()}

    def _tensor(self, output: Mapping[str, Any], content: memoryview) -> NDArray[Any] | Resident:
        if "handle" in output:
            resident = Resident(output["handle"])
            weakref.finalize(resident, self._unreferenced.append, resident.handle)
            return resident
        return np.frombuffer(content[slice(*output["span"])], output["type"]).reshape(output["dims"]).copy()

    def _open(self, model: Path | bytes, facts: GraphFacts, provider: str) -> tuple[Graph, Any]:
        session = next(self._sessions)
        files = {f"{session}/model": model}
        weights = []
        for index, name in enumerate(facts.external_files):
            if not isinstance(model, Path) or Path(name).name != name or not (model.parent / name).is_file():
                raise ModelFault(f"{facts.label} needs {name} beside it. Copy or build the bundle again.")
            files[f"{session}/{index}"] = model.parent / name
            weights.append({"path": name, "data": f"{session}/{index}"})
        self._browser.files.update(files)
        arguments = {"session": session, "model": f"{session}/model", "weights": weights, "provider": provider}
        return _PageGraph(self, session, facts.label), self._call(f"load {facts.label}", "open", arguments)[0]

    def _call(self, action: str, function: str, arguments: Any, payload: bytes = b"") -> tuple[Any, memoryview]:
        try:
            return self._browser.call(function, arguments, payload)
        except PageError as error:
            raise ModelFault(f"onnxruntime-web could not {action} ({first_line(error)}). Try another target.") from None


@dataclass
class _PageGraph(Graph):
    target: Chromium
    session: int
    label: str

    def run(self, inputs: Tensors) -> dict[str, NDArray[Any]]:
        return self.target.run(self.session, self.label, inputs, None)

    def run_resident(self, inputs: Mapping[str, Any], fetch: Collection[str]) -> dict[str, Any]:
        return self.target.run(self.session, self.label, inputs, list(fetch))


TARGET = Chromium
