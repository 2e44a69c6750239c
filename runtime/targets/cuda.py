"""ONNX Runtime on an NVIDIA GPU."""

from pathlib import Path

import onnxruntime

from voxkiln.runtime.errors import TargetUnavailable
from voxkiln.runtime.targets._onnxruntime import OnnxRuntimeTarget, Session

PROVIDER = "CUDAExecutionProvider"


class Cuda(OnnxRuntimeTarget):
    # TF32 would round products to 10 bits, which is not the model that was exported.
    providers = ((PROVIDER, {"use_tf32": 0}), "CPUExecutionProvider")

    def __init__(self) -> None:
        if PROVIDER not in onnxruntime.get_available_providers():
            raise TargetUnavailable("Target cuda needs an NVIDIA GPU and onnxruntime-gpu in place of onnxruntime.")

    def open(self, model: Path | bytes, options: onnxruntime.SessionOptions | None = None) -> Session:
        graph = super().open(model, options)
        # Without its libraries the provider drops out quietly, and the CPU would pass in its name.
        if PROVIDER not in graph.session.get_providers():
            raise TargetUnavailable("Target cuda did not start. Check the NVIDIA driver, CUDA and cuDNN.")
        return graph

    def describe(self) -> str:
        return f"ONNX Runtime {onnxruntime.__version__} on CUDA"


TARGET = Cuda
