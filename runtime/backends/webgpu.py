"""Graphs for ONNX Runtime on WebGPU, natively or in a browser."""

from collections.abc import Iterator, Sequence

from voxkiln.runtime.backends import Descriptor
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.bundle.onnx_file import external_files, read_onnx


class WebGpuDescriptor(Descriptor):
    def required_files(self, bundle: Bundle, device_files: Sequence[str]) -> Iterator[str]:
        """The files in which the graphs keep their weights. The probes cover them."""
        for name in bundle.manifest.files:
            if name.endswith(".onnx"):
                yield from external_files(read_onnx(bundle.file(name)))


DESCRIPTOR = WebGpuDescriptor(("webgpu",), on_request=("chromium",))
