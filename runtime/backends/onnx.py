"""Whole graphs for ONNX Runtime. A bundle that has a plan of layers also runs on voxkiln's own kernels."""

from contextlib import closing, suppress

from voxkiln.runtime.backends import Descriptor
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.errors import TargetUnavailable
from voxkiln.runtime.native.layer_plan import LAYER_PLAN
from voxkiln.runtime.targets import target_class


class Onnx(Descriptor):
    def targets_to_verify(self, bundle: Bundle) -> list[str]:
        return ["cpu", "native"] if LAYER_PLAN in bundle.manifest.files else ["cpu"]

    def fastest_target(self, bundle: Bundle) -> str:
        if LAYER_PLAN in bundle.manifest.files:
            with suppress(TargetUnavailable), closing(target_class("native")()):
                return "native"
        return "cpu"


DESCRIPTOR = Onnx(("cpu",), on_request=("cuda", "native"), graphs="whole")
