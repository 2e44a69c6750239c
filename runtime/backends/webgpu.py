"""Graphs for ONNX Runtime on WebGPU, natively or in a browser."""

import math
from collections.abc import Iterator, Sequence

from voxkiln.runtime.backends import Descriptor
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.bundle.onnx_file import external_files, read_onnx
from voxkiln.runtime.verification.checks import Check

# WebGPU's default for maxStorageBufferBindingSize, which is all that an adapter has to offer.
BINDING_BYTES = 128 << 20


class WebGpuDescriptor(Descriptor):
    def required_files(self, bundle: Bundle, device_files: Sequence[str]) -> Iterator[str]:
        """The files in which the graphs keep their weights. The probes cover them."""
        for name in bundle.manifest.files:
            if name.endswith(".onnx"):
                yield from external_files(read_onnx(bundle.file(name)))

    def file_checks(self, bundle: Bundle, device_files: Sequence[str]) -> Iterator[Check]:
        """No replay would show this fault. The native plugin binds a large weight in segments, and JSEP does not."""
        from onnx.helper import tensor_dtype_to_np_dtype

        faults = []
        # OmniVoice has no specs to name its device graphs, and no other graphs.
        for name in device_files or [name for name in bundle.manifest.files if name.endswith(".onnx")]:
            for weight in read_onnx(bundle.file(name)).graph.initializer:
                if (
                    size := math.prod(weight.dims) * tensor_dtype_to_np_dtype(weight.data_type).itemsize
                ) > BINDING_BYTES:
                    faults.append(
                        f"{weight.name} in {name} has {size:,} bytes, and by default WebGPU binds at most "
                        f"{BINDING_BYTES:,}, so a browser may compute zeros with no error. Build the bundle again"
                    )
        yield Check.without_faults("bindings", None, faults, "every weight fits WebGPU's default limit for a binding")


DESCRIPTOR = WebGpuDescriptor(("webgpu",), on_request=("chromium", "node"))
