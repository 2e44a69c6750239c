"""Read a GGUF file without copying it.

The `gguf` package's reader makes an object of every array element, which takes minutes on a file that embeds
other files as a byte array. Only that package's constants and dequantisation are used here.
"""

import math
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from gguf import GGML_QUANT_SIZES, GGUF_DEFAULT_ALIGNMENT, GGMLQuantizationType, GGUFValueType, dequantize
from numpy.typing import NDArray

from voxkiln.runtime.errors import ModelFault, damaged, first_line

_NUMBERS = {
    "UINT8": "<u1",
    "INT8": "<i1",
    "UINT16": "<u2",
    "INT16": "<i2",
    "UINT32": "<u4",
    "INT32": "<i4",
    "UINT64": "<u8",
    "INT64": "<i8",
    "FLOAT32": "<f4",
    "FLOAT64": "<f8",
    "BOOL": "?",
}
HIGHEST_RANK = 4


@dataclass(frozen=True)
class Field:
    # As GGUF names it, in lower case: `uint32`, `string`, `int64[]`.
    type: str
    # An array of numbers is a numpy array.
    value: Any


@dataclass(frozen=True)
class StoredTensor:
    type: GGMLQuantizationType
    # In numpy's order, which is the reverse of ggml's.
    shape: tuple[int, ...]
    content: NDArray[np.uint8]

    def values(self) -> NDArray[np.float32]:
        # Dequantised as one row, since the library loops over rows in Python and a kernel has a million rows.
        return np.asarray(dequantize(self.content, self.type), np.float32).reshape(self.shape)


class GgufFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.fields: dict[str, Field] = {}
        self.tensors: dict[str, StoredTensor] = {}
        self._position = 0
        try:
            self._content = np.asarray(np.memmap(path, np.uint8, "r"))
            self._parse()
        except ValueError as error:
            raise self.damaged(first_line(error)) from None

    def damaged(self, reason: str) -> ModelFault:
        return damaged(self.path, reason)

    def get(self, key: str, type: str) -> Any:
        """The value of a key that has to be there, with exactly this type."""
        field = self.fields.get(key)
        if field is None or field.type != type:
            raise self.damaged(f"{key} is {field.type if field else 'missing'}, where {type} is needed")
        return field.value

    def _parse(self) -> None:
        magic, version, tensor_count, field_count = struct.unpack("<4sIQQ", self._take(24).tobytes())
        if magic != b"GGUF" or version not in (2, 3):
            raise ValueError("it does not start as little-endian GGUF 2 or 3 does")
        for _ in range(field_count):
            key = self._string()
            self.fields[key] = self._field()
        listing = [self._tensor_entry() for _ in range(tensor_count)]
        alignment = GGUF_DEFAULT_ALIGNMENT
        if "general.alignment" in self.fields:
            alignment = max(1, self.get("general.alignment", "uint32"))
        start = self._position + -self._position % alignment
        for name, shape, kind, offset in listing:
            block, block_bytes = GGML_QUANT_SIZES[kind]
            if shape[-1] % block or offset % alignment or name in self.tensors:
                raise ValueError(f"tensor {name} is misaligned or listed twice")
            self._position = start + offset
            self.tensors[name] = StoredTensor(kind, shape, self._take(math.prod(shape) // block * block_bytes))

    def _tensor_entry(self) -> tuple[str, tuple[int, ...], GGMLQuantizationType, int]:
        name, rank = self._string(), self._number("UINT32")
        shape = tuple(reversed(self._numbers("UINT64", rank).tolist())) if rank <= HIGHEST_RANK else ()
        if not shape or 0 in shape:
            raise ValueError(f"tensor {name} has no usable shape")
        return name, shape, GGMLQuantizationType(self._number("UINT32")), self._number("UINT64")

    def _field(self) -> Field:
        kind = GGUFValueType(self._number("UINT32")).name
        if kind != "ARRAY":
            return Field(kind.lower(), self._string() if kind == "STRING" else self._number(kind))
        kind, count = GGUFValueType(self._number("UINT32")).name, self._number("UINT64")
        if kind == "ARRAY":
            raise ValueError("it nests arrays, which ggml does not read")
        items = [self._string() for _ in range(count)] if kind == "STRING" else self._numbers(kind, count)
        return Field(f"{kind.lower()}[]", items)

    def _string(self) -> str:
        return self._take(self._number("UINT64")).tobytes().decode()

    def _number(self, kind: str) -> Any:
        return self._numbers(kind, 1).item()

    def _numbers(self, kind: str, count: int) -> NDArray[Any]:
        dtype = np.dtype(_NUMBERS[kind])
        return self._take(count * dtype.itemsize).view(dtype)

    def _take(self, size: int) -> NDArray[np.uint8]:
        start, self._position = self._position, self._position + size
        if self._position > len(self._content):
            raise ValueError(f"it is truncated at {len(self._content)} bytes, and needs at least {self._position}")
        return self._content[start : self._position]
