"""What the targets that run onnxruntime-web share. The page and the library come from this machine alone."""

import itertools
import os
import shutil
import weakref
from abc import abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import PositiveFloat

from voxkiln.runtime.bundle.probes import Tensors
from voxkiln.runtime.errors import CheckFailed, InputError, ModelFault, SetupError, TargetUnavailable, first_line
from voxkiln.runtime.options import Options, parse
from voxkiln.runtime.targets import Graph, GraphTarget
from voxkiln.runtime.targets._graph_facts import GraphFacts
from voxkiln.runtime.targets._web.process import PageError, PageProcess

# The library holds two WebGPU backends: the C++ provider, and the older JSEP, written in TypeScript.
MODULES = {"native": "ort.webgpu.min.mjs", "jsep": "ort.all.min.mjs"}
WASM = {"native": "ort-wasm-simd-threaded.asyncify.wasm", "jsep": "ort-wasm-simd-threaded.jsep.wasm"}
SCRIPTS = Path(__file__).parent
# The script that watches for WebGPU's errors, which a bundle's own page uses too.
DEVICE_FAULTS = SCRIPTS / "faults.mjs"


class WebSettings(Options):
    program: str | None = None
    backend: Literal["native", "jsep"] = "native"
    flags: str = ""
    timeout: PositiveFloat = 600


def npm_package(target: str, package: str, variable: str, file: str) -> Path:
    """A file of an installed npm package, whose folder the environment variable may name."""
    path = Path(os.environ.get(variable) or f"node_modules/{package}").expanduser() / file
    if not path.is_file():
        raise TargetUnavailable(
            f"Target {target} found no {path}. Run `npm install {package}` here, "
            f"or set {variable} to that package's folder."
        )
    return path.absolute()


@dataclass(frozen=True)
class Resident:
    """A tensor that stayed in the page. It is released once nothing here refers to it."""

    handle: int


class OnnxRuntimeWeb(GraphTarget):
    # The name of the program that runs the page, and the commands under which it is installed.
    host: ClassVar[str]
    programs: ClassVar[tuple[str, ...]]

    def __init__(self) -> None:
        name = self.host.lower()
        given = {key: value for key in WebSettings.model_fields if (value := os.environ.get(self._variable(key)))}
        try:
            self.settings = settings = parse(WebSettings, given, self._variable)
        except InputError as error:
            raise SetupError(str(error)) from None
        found = next(filter(None, map(shutil.which, [settings.program] if settings.program else self.programs)), None)
        if found is None:
            raise TargetUnavailable(
                f"Target {name} needs {self.host}. Install it, or set {self._variable('program')} to the program."
            )
        self.program = Path(found).absolute()
        module = npm_package(name, "onnxruntime-web", "VOXKILN_ONNXRUNTIME_WEB", f"dist/{MODULES[settings.backend]}")
        files, address = self.prepare(module)
        files["ort.wasm"] = module.with_name(WASM[settings.backend])
        self._sessions = itertools.count()
        self._unreferenced: list[int] = []
        self._page = PageProcess(self.host, self.command, files, settings.timeout)
        try:
            self._found, _ = self._page.call("start", {"module": address})
        except PageError as error:
            self.close()
            raise TargetUnavailable(f"Target {name} did not start: {first_line(error)}.") from None

    @abstractmethod
    def prepare(self, module: Path) -> tuple[dict[str, Path], str]:
        """The files to serve to the page, and the address from which it imports the library's module."""

    @abstractmethod
    def command(self, address: str, folder: Path) -> Sequence[str | Path]:
        """The command line that runs the page. The files are served at `address`, and `folder` is temporary."""

    def _variable(self, setting: str) -> str:
        """The environment variable that holds a setting, such as VOXKILN_CHROMIUM or VOXKILN_NODE_BACKEND."""
        return f"VOXKILN_{self.host}{'' if setting == 'program' else f'_{setting}'}".upper()

    def open(self, model: Path | bytes) -> Graph:
        facts = GraphFacts.read(model)
        # JSEP would run an fp16 graph without shader-f16, and give wrong values.
        if facts.uses_fp16 and not self._found["fp16"]:
            raise TargetUnavailable(
                f"{facts.label} is fp16, and {self.host}'s adapter lacks shader-f16. Use a GPU, or precision=fp32."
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
            f"onnxruntime-web {found['version']} ({self.settings.backend} backend) in {found['host']} "
            f"on {found['adapter']}{', a software adapter' if found['software'] else ''}, "
            f"{'with' if found['fp16'] else 'without'} shader-f16"
        )

    def close(self) -> None:
        self._page.close()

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
        self._page.files.update(files)
        arguments = {"session": session, "model": f"{session}/model", "weights": weights, "provider": provider}
        return _PageGraph(self, session, facts.label), self._call(f"load {facts.label}", "open", arguments)[0]

    def _call(self, action: str, function: str, arguments: Any, payload: bytes = b"") -> tuple[Any, memoryview]:
        try:
            return self._page.call(function, arguments, payload)
        except PageError as error:
            raise ModelFault(f"onnxruntime-web could not {action} ({first_line(error)}). Try another target.") from None


@dataclass
class _PageGraph(Graph):
    target: OnnxRuntimeWeb
    session: int
    label: str

    def run(self, inputs: Tensors) -> dict[str, NDArray[Any]]:
        return self.target.run(self.session, self.label, inputs, None)

    def run_resident(self, inputs: Mapping[str, Any], fetch: Collection[str]) -> dict[str, Any]:
        return self.target.run(self.session, self.label, inputs, list(fetch))
