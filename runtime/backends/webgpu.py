"""Graphs for ONNX Runtime on WebGPU, natively or in a browser."""

from voxkiln.runtime.backends import Descriptor

DESCRIPTOR = Descriptor(("webgpu",), on_request=("chromium",))
