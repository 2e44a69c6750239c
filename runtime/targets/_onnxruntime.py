"""What the ONNX Runtime targets share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import onnxruntime
from numpy.typing import NDArray

from voxkiln.runtime.bundle.probes import Tensors
from voxkiln.runtime.cores import limited_threads
from voxkiln.runtime.errors import ModelFault, first_line
from voxkiln.runtime.targets import Graph, GraphTarget


@contextmanager
def explained(action: str) -> Iterator[None]:
    try:
        yield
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
        with explained(f"load {label}"):
            session = onnxruntime.InferenceSession(model, options, list(self.providers) or None, enable_fallback=False)
        return Session(session, label)
