"""Named graph rewrites. Nothing here knows a model family."""

from voxkiln.runtime import telemetry  # noqa: F401 - it has to come before onnxsim, which imports ONNX Runtime

# isort: split
from voxkiln.convert.applying import REWRITES, apply_rewrites
from voxkiln.convert.converted import Converted

__all__ = ["REWRITES", "Converted", "apply_rewrites"]
