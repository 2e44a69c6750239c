"""Write tensors as a GGUF file, then read it back and compare every one."""

import struct
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from gguf import GGMLQuantizationType, GGUFValueType, GGUFWriter, quantize
from numpy.typing import NDArray

from voxkiln.quantize.blocks import within_rounding
from voxkiln.runtime.bundle.gguf_file import Field, GgufFile
from voxkiln.runtime.errors import CheckFailed

# Float values, and the type to store them in.
Planned = tuple[NDArray[np.float32], GGMLQuantizationType]


class _Writer(GGUFWriter):
    def _pack_val(
        self, val: Any, vtype: GGUFValueType, add_vtype: bool, sub_type: GGUFValueType | None = None
    ) -> bytes:
        # The library packs an array one element at a time, which takes minutes for embedded files.
        if sub_type == GGUFValueType.UINT8 and isinstance(val, bytes):
            return struct.pack("<IIQ", vtype, sub_type, len(val)) + val
        return super()._pack_val(val, vtype, add_vtype, sub_type)


def write_gguf(path: Path, architecture: str, fields: Mapping[str, Field], tensors: Mapping[str, Planned]) -> None:
    writer = _Writer(path, architecture)
    for key, field in fields.items():
        kind = GGUFValueType[field.type.removesuffix("[]").upper()]
        # Loaders check an array's element type, so it is never left to be guessed.
        writer.add_key_value(key, field.value, *((GGUFValueType.ARRAY, kind) if field.type.endswith("[]") else (kind,)))
    # A value too large for its type is reported below.
    with np.errstate(over="ignore", invalid="ignore"):
        for name, (values, stored_as) in tensors.items():
            # As one row, for the library's speed. Rows are whole blocks, so the bytes are the same.
            content = quantize(values.ravel(), stored_as).reshape(*values.shape[:-1], -1)
            writer.add_tensor(name, content, raw_dtype=stored_as)
        try:
            writer.write_header_to_file()
            writer.write_kv_data_to_file()
            writer.write_tensors_to_file()
        finally:
            writer.close()
        compare_tensors(path, tensors)


def compare_tensors(path: Path, tensors: Mapping[str, Planned]) -> None:
    stored = GgufFile(path).tensors
    for name, (values, kind) in tensors.items():
        if name not in stored or not within_rounding(values, stored[name].values(), kind):
            raise CheckFailed(f"Tensor {name} in {path.name} is further from its source than {kind.name} rounds.")
