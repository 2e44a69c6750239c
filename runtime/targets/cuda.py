"""ONNX Runtime on an NVIDIA GPU."""

import sys
from contextlib import redirect_stdout
from pathlib import Path

import onnxruntime

from voxkiln.runtime.errors import TargetUnavailable
from voxkiln.runtime.targets._onnxruntime import OnnxRuntimeTarget, Session

PROVIDER = "CUDAExecutionProvider"


class Cuda(OnnxRuntimeTarget):
    # TF32 would round products to 10 bits, which is not the model that was exported. cuDNN's exhaustive search would
    # run again for each new length, which is every sentence.
    providers = ((PROVIDER, {"use_tf32": 0, "cudnn_conv_algo_search": "HEURISTIC"}), "CPUExecutionProvider")

    def __init__(self) -> None:
        if PROVIDER not in onnxruntime.get_available_providers():
            raise TargetUnavailable("Target cuda needs an NVIDIA GPU and onnxruntime-gpu in place of onnxruntime.")
        # Finds CUDA and cuDNN where pip put them. It prints, and standard output is for results.
        with redirect_stdout(sys.stderr):
            onnxruntime.preload_dlls()

    def open(self, model: Path | bytes, options: onnxruntime.SessionOptions | None = None) -> Session:
        graph = super().open(model, options)
        # Without its libraries the CUDA provider is silently dropped, and a CPU run would be reported as CUDA.
        if PROVIDER not in graph.session.get_providers():
            raise TargetUnavailable("Target cuda did not start. Check the NVIDIA driver, CUDA and cuDNN.")
        return graph

    def describe(self) -> str:
        return f"ONNX Runtime {onnxruntime.__version__} on CUDA"


TARGET = Cuda
