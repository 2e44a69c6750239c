"""A FAKE of Axera's `axengine`. It enforces that package's interface, and runs float graphs on ONNX Runtime."""

import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnxruntime

cards = 1
provider = "AXCLRTExecutionProvider"
# As the real one does for a card, it keeps each session for ever.
sessions = []


class _Loaded:
    def __init__(self):
        self.unloads = 0

    def _unload(self):
        self.unloads += 1


def get_available_providers():
    return [f"a fake {provider}"]


class InferenceSession:
    def __init__(self, path_or_bytes, sess_options=None, providers=None):
        print("[INFO] Using provider: FakeExecutionProvider")
        if not cards:
            raise RuntimeError("Get AXCL device failed 0x00000000, find total 0 device.")
        assert isinstance(path_or_bytes, str) and path_or_bytes.endswith(".axmodel")
        self._session = onnxruntime.InferenceSession(Path(path_or_bytes).read_bytes())
        self._thread = threading.get_ident()
        self._sess = _Loaded()
        sessions.append(self._sess)

    def get_providers(self):
        return provider

    def get_inputs(self):
        return _arguments(self._session.get_inputs())

    def get_outputs(self):
        return _arguments(self._session.get_outputs())

    def run(self, output_names, input_feed):
        assert threading.get_ident() == self._thread, "a context belongs to one thread"
        for argument in self.get_inputs():
            array = input_feed[argument.name]
            assert list(array.shape) == argument.shape and array.dtype == argument.dtype and array.flags.c_contiguous
        return self._session.run(output_names, input_feed)


def _arguments(values):
    return [SimpleNamespace(name=value.name, shape=value.shape, dtype=np.dtype(np.float32)) for value in values]
