"""What the Axera targets share: a compiled model takes exactly the tensors that it was compiled for."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from voxkiln.runtime.bundle.manifest import AXMODEL, Bundle
from voxkiln.runtime.bundle.probes import Tensors
from voxkiln.runtime.errors import InputError, ModelFault, TargetUnavailable
from voxkiln.runtime.targets import Graph, GraphTarget

if TYPE_CHECKING:
    import onnx


@dataclass(frozen=True)
class Port:
    dtype: np.dtype[Any]
    shape: tuple[int, ...]

    def __str__(self) -> str:
        return f"{self.dtype}{list(self.shape)}"


def read_ports(model: Path) -> tuple[dict[str, Port], dict[str, Port]]:
    """The inputs and the outputs. An .axmodel is an ONNX file around one compiled node."""
    import onnx
    from google.protobuf.message import DecodeError

    # Not `read_onnx`, which wants an opset: nothing says that Axera's compiler writes one.
    try:
        graph = onnx.load(model, format="protobuf", load_external_data=False).graph
    except DecodeError:
        graph = onnx.GraphProto()
    if not graph.input or not graph.output:
        raise ModelFault(f"{model} is not a compiled model. Copy or compile it again.")
    return _ports(graph.input), _ports(graph.output)


def _ports(values: "Iterable[onnx.ValueInfoProto]") -> dict[str, Port]:
    import onnx

    types = {value.name: value.type.tensor_type for value in values}
    return {
        name: Port(onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type), tuple(dim.dim_value for dim in kind.shape.dim))
        for name, kind in types.items()
    }


def port_mismatch(taken: Mapping[str, Port], given: Mapping[str, Port]) -> str | None:
    for name in (*taken, *given):
        if taken.get(name) != given.get(name):
            return f"it takes {name} as {taken.get(name, 'nothing')}, and is given {given.get(name, 'nothing')}"
    return None


def checked_inputs(model: Path, ports: Mapping[str, Port], inputs: Tensors) -> dict[str, NDArray[Any]]:
    """Both runtimes copy raw bytes, so a wrong shape, type or memory order would be misread in silence."""
    if fault := port_mismatch(ports, {name: Port(array.dtype, array.shape) for name, array in inputs.items()}):
        raise ModelFault(f"{model} was compiled from another graph: {fault}. Compile it again.")
    return {name: np.ascontiguousarray(array) for name, array in inputs.items()}


class AxmodelTarget(GraphTarget):
    quantises = True

    def accept(self, bundle: Bundle) -> None:
        if not bundle.compiled:
            raise TargetUnavailable(
                f"Target {type(self).__name__.lower()} needs {AXMODEL} files, and this bundle has none. "
                "Build it with pulsar2=COMMAND, or with compiled=FOLDER after the commands in its COMPILING.txt."
            )

    def open_bundled(self, bundle: Bundle, file: str) -> Graph:
        return super().open_bundled(bundle, file.removesuffix(".onnx") + AXMODEL)

    def open(self, model: Path | bytes) -> Graph:
        if not isinstance(model, Path) or model.suffix != AXMODEL:
            raise InputError(f"Axera's runtimes only run {AXMODEL} files. Choose another target for this graph.")
        return self.open_compiled(model)

    @abstractmethod
    def open_compiled(self, model: Path) -> Graph: ...
