"""The heavy layers on voxkiln's own kernels, and the rest on ONNX Runtime, as a bundle's `native.json` says."""

import platform
import tempfile
from contextlib import ExitStack
from pathlib import Path

import onnxruntime

from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.cores import thread_count
from voxkiln.runtime.errors import TargetUnavailable
from voxkiln.runtime.native import preparing
from voxkiln.runtime.native.convolving import Convolver
from voxkiln.runtime.native.record import RECORD, Record
from voxkiln.runtime.native.running import Layers
from voxkiln.runtime.options import read_as
from voxkiln.runtime.targets import Cut, Graph
from voxkiln.runtime.targets.cpu import Cpu


class Native(Cpu):
    def __init__(self) -> None:
        self._convolve, self._open = Convolver(thread_count()), ExitStack()
        self._open.callback(self._convolve.close)

    def accept(self, bundle: Bundle) -> None:
        if RECORD not in bundle.manifest.files:
            raise TargetUnavailable(
                f"Target native needs a {RECORD}, which {bundle.folder} lacks. "
                "Export it as VITS or Kokoro with format=onnx, precision=fp32 and fast=true."
            )

    def open_cut(self, bundle: Bundle, edit: preparing.Edit | None = None) -> Cut:
        record = read_as(Record, bundle.file(RECORD), "a record of layers")
        made = preparing.prepared(bundle, record, self._convolve.vectors, self._convolve.panel, edit, self._spare)
        graphs = zip(record.parts, made.kernels, strict=True)
        parts = [(Layers(part, kernels, made.tensors, self._convolve), part) for part, kernels in graphs]
        tail = self._optimised(made.folder / preparing.TAIL) if record.has_tail else None
        return Cut(self._optimised(made.folder / preparing.FRONT), record.cuts, parts, tail)

    def _optimised(self, path: Path) -> Graph:
        options = self.session_options()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        # An arena would keep its memory while the kernels need theirs.
        options.enable_cpu_mem_arena = False
        return self.open(path, options)

    def _spare(self) -> Path:
        return Path(self._open.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))

    def describe(self) -> str:
        vectors = self._convolve.vectors
        return f"voxkiln's kernels on {vectors} ({platform.machine()}), with ONNX Runtime {onnxruntime.__version__}"

    def close(self) -> None:
        self._open.close()


TARGET = Native
