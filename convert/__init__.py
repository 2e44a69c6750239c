"""Named graph rewrites. Nothing here knows a model family."""

from voxkiln.runtime import telemetry  # noqa: F401 - it has to come before onnxsim, which imports ONNX Runtime
