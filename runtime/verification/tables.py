"""Check lookup tables, such as embeddings. A probe tests other weights in full, but only a few rows of a table.

So each row of the source's table is recorded as a few projections. Rounding barely moves them, but damage does.
"""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.bundle.onnx_file import read_onnx
from voxkiln.runtime.bundle.probes import Probe, is_of_first_release, probe_file, read_probes
from voxkiln.runtime.verification.checks import Check
from voxkiln.runtime.verification.tolerances import TOLERANCES

if TYPE_CHECKING:
    import onnx

TABLES = "tables"
PROJECTIONS = 4
# A table may be stored in parts. Each then has the table's name, this, and the number of its first column.
COLUMNS = ".columns_from_"
_ROWS_AT_ONCE = 4096


def record_tables(bundle_folder: Path, tables: Mapping[str, NDArray[Any]]) -> None:
    for name, table in tables.items():
        Probe(name, {"shape": np.array(table.shape)}, {"projections": _projections(table)}).save(bundle_folder, TABLES)


def table_files(bundle: Bundle, names: Iterable[str]) -> list[str]:
    return [] if is_of_first_release(bundle) else [probe_file(TABLES, name) for name in names]


def table_checks(bundle: Bundle, stored: Iterable[NDArray[Any]]) -> Iterator[Check]:
    """`stored` are the bundle's matrices. A rewrite may rename one, so each table is found by its shape and content."""
    if is_of_first_release(bundle):
        return
    probes = list(read_probes(bundle, TABLES))
    errors: dict[str, list[NDArray[Any]]] = {probe.name: [] for probe in probes}
    for matrix in stored:
        for probe in (probe for probe in probes if tuple(probe.inputs["shape"]) == matrix.shape):
            errors[probe.name].append(_row_errors(probe.outputs["projections"], _projections(matrix)))
    for name, candidates in errors.items():
        rows = min(candidates, key=np.median, default=np.array([np.nan]))
        remark = f" in its worst row, {rows.argmax()}" if candidates else ""
        yield TOLERANCES["table", "any"].check(f"table of {name}", None, rows.max(), remark)


def matrices_in(path: Path, bundle: Bundle) -> Iterator[NDArray[Any]]:
    """The matrices of an ONNX file that have a recorded table's shape, with int8 ones scaled back to floats."""
    import onnx

    shapes = [probe.inputs["shape"].tolist() for probe in read_probes(bundle, TABLES)]
    graph = read_onnx(path).graph
    stored = {tensor.name: tensor for tensor in graph.initializer}
    readers = {node.input[0]: node for node in graph.node if node.op_type in ("Cast", "Mul")}

    def read(tensor: "onnx.TensorProto") -> NDArray[Any]:
        return _mapped(tensor, bundle) if tensor.external_data else onnx.numpy_helper.to_array(tensor)

    for name, tensor in stored.items():
        if name.endswith(f"{COLUMNS}0"):
            parts = [read(tensor)]
            while following := stored.get(f"{name[:-1]}{sum(part.shape[1] for part in parts)}"):
                parts.append(read(following))
            yield np.concatenate(parts, axis=1)
        elif list(tensor.dims) in shapes:
            values = read(tensor)
            if values.dtype == np.int8:
                values = values * onnx.numpy_helper.to_array(stored[readers[readers[name].output[0]].input[1]])
            yield values


def _mapped(tensor: "onnx.TensorProto", bundle: Bundle) -> NDArray[Any]:
    """Read an external tensor directly, since onnx refuses links, and every file in the hub's cache is a link."""
    import onnx

    place = {entry.key: entry.value for entry in tensor.external_data}
    dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type)
    return np.memmap(bundle.file(place["location"]), dtype, "r", int(place.get("offset", 0)), tuple(tensor.dims))


def _projections(table: NDArray[Any]) -> NDArray[np.float32]:
    """[rows, PROJECTIONS]. The signs come from a hash, since no random generator promises to stay the same."""
    width = table.shape[1]
    bits = np.frombuffer(hashlib.shake_128(b"voxkiln").digest(width * PROJECTIONS), np.uint8) & 1
    signs = ((2.0 * bits - 1) / np.sqrt(width)).reshape(width, PROJECTIONS)
    blocks = (table[start : start + _ROWS_AT_ONCE] for start in range(0, len(table), _ROWS_AT_ONCE))
    return np.concatenate([block.astype(np.float64) @ signs for block in blocks]).astype(np.float32)


def _row_errors(expected: NDArray[Any], actual: NDArray[Any]) -> NDArray[Any]:
    power = np.square(expected, dtype=np.float64).mean(axis=1)
    error = np.square(expected - actual, dtype=np.float64).mean(axis=1)
    return np.asarray(np.sqrt(error / np.maximum(power, power.mean() + 1e-30)))
