"""Probes: real inputs with the source float model's outputs, recorded at export and replayed by verify."""

import math
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.errors import InputError, damaged

Tensors = Mapping[str, NDArray[Any]]
# The most that one probe may hold once it is unpacked.
LARGEST_BYTES = 256_000_000
# Each probe stores its version as an array. Probes from voxkiln's first release lack that array.
VERSION_KEY, VERSION = "version", 2


@dataclass(frozen=True)
class Probe:
    name: str
    inputs: Tensors
    outputs: Tensors

    def save(self, bundle_folder: Path, group: str) -> None:
        """Store under `probes/GROUP/`. A group is usually one graph."""
        path = bundle_folder / probe_file(group, self.name)
        path.parent.mkdir(parents=True, exist_ok=True)
        arrays = {f"in.{name}": array for name, array in self.inputs.items()}
        arrays |= {f"out.{name}": array for name, array in self.outputs.items()}
        np.savez_compressed(path, allow_pickle=False, **arrays, **{VERSION_KEY: np.array(VERSION)})


def probe_file(group: str, name: str) -> str:
    return f"probes/{group}/{name}.npz"


def is_of_first_release(bundle: Bundle) -> bool:
    """Whether voxkiln's first release wrote the bundle. Some checks then skip it, so manifest and probes must agree."""
    manifest = bundle.manifest
    if manifest.source_facts is not None or manifest.format_version > 1 or "keys" in manifest.recipe:
        return False
    probes = (bundle.file(name) for name in manifest.files if name.startswith("probes/"))
    return not any(VERSION_KEY in read_arrays(path) for path in probes)


def read_probes(bundle: Bundle, group: str) -> Iterator[Probe]:
    """A group's probes. Having none is an error, since verifying nothing would pass."""
    names = [name for name in bundle.manifest.files if name.startswith(f"probes/{group}/")]
    if not names:
        raise InputError(f"{bundle.folder} has no probes for {group}. Build it again.")
    for path in map(bundle.file, names):
        arrays = read_arrays(path)
        inputs, outputs = (
            {key.removeprefix(side): array for key, array in arrays.items() if key.startswith(side)}
            for side in ("in.", "out.")
        )
        yield Probe(path.stem, inputs, outputs)


def read_arrays(path: Path) -> dict[str, NDArray[Any]]:
    """Read an .npz file with a size limit. `np.load` would allocate whatever size a header declares."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
            _check_size(sum(member.file_size for member in members))
            return {member.filename.removesuffix(".npy"): read_array(archive.open(member)) for member in members}
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise damaged(path, error) from None


def read_array(stream: IO[bytes]) -> NDArray[Any]:
    """Read one .npy file. Raises ValueError if it is malformed or too large."""
    with stream:
        read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
        shape, _, dtype = read_header(stream)
        _check_size(math.prod(shape) * dtype.itemsize)
        stream.seek(0)
        return npy.read_array(stream, allow_pickle=False)


def _check_size(size: int) -> None:
    if size > LARGEST_BYTES:
        raise ValueError(f"it declares {size // 10**6:,} MB, and the limit is {LARGEST_BYTES // 10**6} MB")
