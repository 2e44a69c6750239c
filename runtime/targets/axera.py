"""An Axera NPU, on a board or a PCIe card, through the vendor's `axengine`."""

import importlib
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from voxkiln.runtime.bundle.probes import Tensors
from voxkiln.runtime.errors import CheckFailed, TargetUnavailable, first_line
from voxkiln.runtime.targets import Graph
from voxkiln.runtime.targets._axmodel import AxmodelTarget, Port, checked_inputs

T = TypeVar("T")
RELEASES = "https://github.com/AXERA-TECH/pyaxengine/releases"
CARD = "AXCLRTExecutionProvider"
# A card's context belongs to the thread that made it, so one thread does everything.
_THREAD = ThreadPoolExecutor(max_workers=1, thread_name_prefix="axera")


def _on_card(action: Callable[[], T]) -> T:
    return _THREAD.submit(action).result()


def _quietly(action: Callable[[], T]) -> T:
    """axengine prints as it starts, and standard output is for results."""
    with redirect_stdout(sys.stderr):
        return _on_card(action)


class _Session(Graph):
    def __init__(self, axengine: Any, model: Path) -> None:
        self._model = model
        try:
            self._session = _quietly(lambda: axengine.InferenceSession(str(model)))
        except Exception as error:  # It raises plain built-in errors of several kinds.
            # With the driver and no card, the import succeeds and this is the first sign.
            if "AXCL device" in str(error):
                raise TargetUnavailable(f"Target axera found no card ({first_line(error)}). Try axcl-smi.") from None
            raise CheckFailed(f"axengine could not load {model} ({first_line(error)}).") from error
        self._inputs = {arg.name: Port(np.dtype(arg.dtype), tuple(arg.shape)) for arg in self._session.get_inputs()}
        self._outputs = [arg.name for arg in self._session.get_outputs()]

    def run(self, inputs: Tensors) -> dict[str, NDArray[Any]]:
        feed = checked_inputs(self._model, self._inputs, inputs)
        try:
            # The results may be views of buffers that the next run overwrites.
            results = _on_card(lambda: [np.array(result) for result in self._session.run(None, feed)])
        except Exception as error:
            raise CheckFailed(f"axengine could not run {self._model} ({first_line(error)}).") from error
        return dict(zip(self._outputs, results, strict=True))

    def release(self) -> None:
        """A board's session unloads as its last reference goes, and must not do so twice. axengine itself keeps a
        reference to every session on a card, and has no public way to close one.
        """
        if self._session.get_providers() == CARD:
            self._session._sess._unload()
        del self._session


class Axera(AxmodelTarget):
    def __init__(self) -> None:
        try:
            self._axengine: Any = _quietly(lambda: importlib.import_module("axengine"))
        except (ImportError, OSError, RuntimeError) as error:
            raise TargetUnavailable(
                f"Target axera needs an Axera NPU, its driver, and the axengine wheel from {RELEASES} "
                f"({first_line(error)})."
            ) from None
        self._sessions: list[_Session] = []

    def open_compiled(self, model: Path) -> Graph:
        self._sessions.append(_Session(self._axengine, model))
        return self._sessions[-1]

    def describe(self) -> str:
        return f"axengine with {self._axengine.get_available_providers()[0]}"

    def close(self) -> None:
        while self._sessions:
            _on_card(self._sessions.pop().release)


TARGET = Axera
