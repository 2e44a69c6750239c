"""ONNX Runtime on the CPU."""

import platform

import onnxruntime

from voxkiln.runtime.targets._onnxruntime import OnnxRuntimeTarget


class Cpu(OnnxRuntimeTarget):
    providers = ("CPUExecutionProvider",)

    def describe(self) -> str:
        return f"ONNX Runtime {onnxruntime.__version__} on the CPU ({platform.machine()})"


TARGET = Cpu
