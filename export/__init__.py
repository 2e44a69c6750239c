"""One sub-package per family: source weights in, bundle out."""

from voxkiln.runtime import telemetry  # noqa: F401 - it has to come before onnxsim, which imports ONNX Runtime
