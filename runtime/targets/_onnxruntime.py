"""What the ONNX Runtime targets share."""

import glob
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import onnxruntime
from numpy.typing import NDArray

from voxkiln.runtime.bundle.onnx_file import read_onnx
from voxkiln.runtime.bundle.probes import Tensors
from voxkiln.runtime.cores import limited_threads
from voxkiln.runtime.errors import ModelFault, damaged, first_line
from voxkiln.runtime.storage import leaves_its_folder
from voxkiln.runtime.targets import Graph, GraphTarget


@contextmanager
def explained(action: str) -> Iterator[None]:
    try:
        yield
    except OSError:
        # A full disk is no fault of the model.
        raise
    except Exception as error:  # ONNX Runtime's errors share no base class of their own.
        message = f"ONNX Runtime could not {action} ({first_line(error)})."
        raise ModelFault(f"{message} If the file is damaged, copy or build it again.") from error


class Session(Graph):
    def __init__(self, session: onnxruntime.InferenceSession, label: str) -> None:
        self.session = session
        self._label = label
        self._outputs = [output.name for output in session.get_outputs()]

    def run(self, inputs: Tensors) -> dict[str, NDArray[Any]]:
        with explained(f"run {self._label}"):
            return dict(zip(self._outputs, self.session.run(None, dict(inputs)), strict=True))


class OnnxRuntimeTarget(GraphTarget):
    providers: tuple[Any, ...]

    def session_options(self) -> onnxruntime.SessionOptions:
        options = onnxruntime.SessionOptions()
        # Failures reach the user once, as our own errors.
        options.log_severity_level = 4
        options.intra_op_num_threads = limited_threads() or 0
        # Each graph has threads of its own. Left spinning, they would take the cores from the graph that runs next.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        return options

    def open(self, model: Path | bytes, options: onnxruntime.SessionOptions | None = None) -> Session:
        label, options = str(model) if isinstance(model, Path) else "the graph", options or self.session_options()
        if isinstance(model, Path) and any(path.is_symlink() for path in model.parent.glob(_weights_of(model))):
            model = _with_links_followed(model, options)
        with explained(f"load {label}"):
            session = onnxruntime.InferenceSession(model, options, list(self.providers) or None, enable_fallback=False)
        # The session keeps these bytes only for a fallback, which is off. For Kokoro they are 325 MB.
        session._model_bytes = None
        return Session(session, label)


def _weights_of(model: Path) -> str:
    """The pattern of the files in which a graph keeps external weights, such as `model.onnx_data`."""
    return f"{glob.escape(model.stem)}*data*"


def _with_links_followed(model: Path, options: onnxruntime.SessionOptions) -> bytes:
    """The graph, naming its external weights where they really are.

    In the hub's cache each file is a link into a folder of its own, and ONNX Runtime 1.24 to 1.31 refuses such weights.
    """
    proto = read_onnx(model)
    entries = [entry for weight in proto.graph.initializer for entry in weight.external_data if entry.key == "location"]
    if outside := next((entry.value for entry in entries if leaves_its_folder(entry.value)), None):
        raise damaged(model, f"its weights are said to be in {outside!r}, outside its folder")
    real = {name: (model.parent / name).resolve() for name in {entry.value for entry in entries}}
    folder = os.path.commonpath([path.parent for path in real.values()] or [model.parent])
    for entry in entries:
        entry.value = real[entry.value].relative_to(folder).as_posix()
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", folder)
    return bytes(proto.SerializeToString())
