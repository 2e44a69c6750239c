"""Whole graphs for ONNX Runtime. A bundle that has a plan of layers also runs on voxkiln's own kernels."""

from voxkiln.runtime.backends import Descriptor

DESCRIPTOR = Descriptor(("cpu",), on_request=("cuda", "native"), graphs="whole", takes_kernels=True)
