"""ONNX Runtime on the CPU."""

import platform
from pathlib import Path

import onnxruntime

from voxkiln.runtime.cores import thread_count
from voxkiln.runtime.targets._onnxruntime import OnnxRuntimeTarget, Session


class Cpu(OnnxRuntimeTarget):
    providers = ("CPUExecutionProvider",)

    @property
    def runs_at_once(self) -> int:
        return thread_count()

    def open_for_one_core(self, model: Path | bytes) -> Session:
        options = self.session_options()
        options.intra_op_num_threads = 1
        return self.open(model, options)

    def describe(self) -> str:
        return f"ONNX Runtime {onnxruntime.__version__} on the CPU ({platform.machine()})"


TARGET = Cpu
