"""Say where two versions of a file first differ, in the terms of its format."""

import io
import tarfile
import zipfile
from collections.abc import Callable, Iterator, Mapping
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxkiln.runtime.audio.measures import EXACT_DB, snr_db
from voxkiln.runtime.bundle.gguf_file import GgufFile
from voxkiln.runtime.bundle.onnx_file import read_onnx
from voxkiln.runtime.bundle.probes import VERSION_KEY, read_array, read_arrays
from voxkiln.runtime.errors import InputError

# Probes and calibration data: a float model's outputs, whose last digits depend on the processor and the threads.
MEASURED_SUFFIXES = (".npz", ".tar")
UNREADABLE = (InputError, ValueError, EOFError, tarfile.TarError, zipfile.BadZipFile)
_BLOCK = 1 << 20


def first_difference(old: Path, new: Path) -> str:
    """The first node, tensor, field or byte that differs. The two files must not be equal."""
    readers: dict[str, Callable[[Path, Path], str | None]] = {".onnx": _in_graph, ".gguf": _in_gguf}
    try:
        found = readers.get(new.suffix, _in_external_data)(old, new)
    except UNREADABLE:
        found = None
    return found or f"byte {_first_offset(old, new)}"


def worst_array(old: Path, new: Path) -> tuple[float, str]:
    """The lowest SNR among two archives' arrays, and that array's name. NaN if a pair cannot be compared."""
    worst = (EXACT_DB, "every array")
    for (name, first), (other, second) in zip_longest(_arrays(old), _arrays(new), fillvalue=("", np.empty(0))):
        if name == other and np.array_equal(first, second):
            continue
        alike = name == other and first.dtype == second.dtype and first.dtype.kind == "f"
        if not alike or np.isnan(snr := snr_db(first, second)):
            return np.nan, name or other
        worst = min(worst, (snr, name))
    return worst


def _arrays(path: Path) -> Iterator[tuple[str, NDArray[Any]]]:
    if path.suffix == ".npz":
        yield from sorted(item for item in read_arrays(path).items() if item[0] != VERSION_KEY)
        return
    with tarfile.open(path) as archive:
        for member in archive:
            if content := archive.extractfile(member):
                yield member.name, read_array(io.BytesIO(content.read()))


def _first_unequal(kind: str, old: Mapping[str, Any], new: Mapping[str, Any], equal: Callable[..., bool]) -> str | None:
    names = (name for name in {**old, **new} if name not in old or name not in new or not equal(old[name], new[name]))
    return next((f"{kind} {name}" for name in names), None)


def _in_graph(old: Path, new: Path) -> str | None:
    models = [read_onnx(path) for path in (old, new)]
    for number, (first, second) in enumerate(zip_longest(*(model.graph.node for model in models))):
        if first != second:
            node = first or second
            return f"node {number}, the {node.op_type} {node.name or node.output[0]}"
    tensors = [{tensor.name: tensor for tensor in model.graph.initializer} for model in models]
    metadata = [{entry.key: entry for entry in model.metadata_props} for model in models]
    found = _first_unequal("tensor", tensors[0], tensors[1], lambda first, second: first == second)
    return found or _first_unequal("metadata", metadata[0], metadata[1], lambda first, second: first == second)


def _in_gguf(old: Path, new: Path) -> str | None:
    first, second = GgufFile(old), GgufFile(new)
    found = _first_unequal("tensor", first.tensors, second.tensors, lambda a, b: np.array_equal(a.content, b.content))
    # audio.cpp's layout numbers its tensors, since names are limited in length, and lists the real names in a field.
    prefix, _, number = (found or "").removeprefix("tensor ").rpartition(".")
    if (names := second.fields.get(f"{prefix}.tensor_names")) and number in map(str, range(len(names.value))):
        return f"{found} ({names.value[int(number)]})"
    return found or _first_unequal("field", first.fields, second.fields, lambda a, b: np.array_equal(a.value, b.value))


def _in_external_data(old: Path, new: Path) -> str | None:
    """The tensor at the first differing byte, if this file holds the weights of a graph beside it."""
    offset = _first_offset(old, new)
    for graph in sorted(new.parent.glob("*.onnx")):
        for tensor in read_onnx(graph).graph.initializer:
            place = {entry.key: entry.value for entry in tensor.external_data}
            if place.get("location") == new.name and 0 <= offset - int(place["offset"]) < int(place["length"]):
                return f"tensor {tensor.name}"
    return None


def _first_offset(old: Path, new: Path) -> int:
    with old.open("rb") as first, new.open("rb") as second:
        offset = 0
        while (ours := first.read(_BLOCK)) == (theirs := second.read(_BLOCK)) and ours:
            offset += len(ours)
    return offset + next((index for index, (a, b) in enumerate(zip_longest(ours, theirs)) if a != b), 0)
