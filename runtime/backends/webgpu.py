"""Graphs for ONNX Runtime on WebGPU, natively or in a browser."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from voxkiln.runtime.backends import Descriptor
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.bundle.onnx_file import external_files, read_onnx
from voxkiln.runtime.verification.checks import Check

# WebGPU's default for maxStorageBufferBindingSize, which is all that an adapter has to offer.
BINDING_BYTES = 128 << 20


class _Weights(NamedTuple):
    files: tuple[str, ...]
    bytes_by_name: dict[str, int]


@lru_cache(maxsize=8)
def _read_weights(path: Path, sha256: str) -> _Weights:
    """A graph can be 650 MB, so it is parsed once for each content."""
    from onnx.helper import tensor_dtype_to_np_dtype

    model = read_onnx(path)
    sizes = {
        weight.name: math.prod(weight.dims) * tensor_dtype_to_np_dtype(weight.data_type).itemsize
        for weight in model.graph.initializer
    }
    return _Weights(external_files(model), sizes)


def _weights_by_graph(bundle: Bundle) -> dict[str, _Weights]:
    graphs = {name: record for name, record in bundle.manifest.files.items() if name.endswith(".onnx")}
    return {name: _read_weights(bundle.file(name), record.sha256) for name, record in graphs.items()}


class WebGpuDescriptor(Descriptor):
    def required_files(self, bundle: Bundle, device_files: Sequence[str]) -> Iterator[str]:
        """The files in which the graphs keep their weights. The probes cover them."""
        for weights in _weights_by_graph(bundle).values():
            yield from weights.files

    def file_checks(self, bundle: Bundle, device_files: Sequence[str]) -> Iterator[Check]:
        """A replay may not show this fault. The C++ provider binds a large weight in segments, and JSEP does not."""
        graphs = _weights_by_graph(bundle)
        faults = [
            f"{weight} in {name} has {size:,} bytes, and by default WebGPU binds at most {BINDING_BYTES:,}, "
            "so a browser may compute zeros with no error. Build the bundle again"
            # OmniVoice has no specs to name its device graphs, and no other graphs.
            for name in device_files or graphs
            for weight, size in graphs[name].bytes_by_name.items()
            if size > BINDING_BYTES
        ]
        yield Check.without_faults("bindings", None, faults, "every weight fits WebGPU's default limit for a binding")


DESCRIPTOR = WebGpuDescriptor(("webgpu",), on_request=("chromium", "node"))
