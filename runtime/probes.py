"""Probes: real inputs with the source float model's outputs, recorded at export and replayed by verify."""

import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxkiln.runtime.bundle import Bundle
from voxkiln.runtime.errors import InputError, damaged

Tensors = Mapping[str, NDArray[Any]]


@dataclass(frozen=True)
class Probe:
    name: str
    inputs: Tensors
    outputs: Tensors

    def save(self, bundle_folder: Path, group: str) -> None:
        """Store under `probes/GROUP/`. A group is usually one graph."""
        path = bundle_folder / "probes" / group / f"{self.name}.npz"
        path.parent.mkdir(parents=True, exist_ok=True)
        arrays = {f"in.{name}": array for name, array in self.inputs.items()}
        arrays |= {f"out.{name}": array for name, array in self.outputs.items()}
        np.savez_compressed(path, allow_pickle=False, **arrays)


def read_probes(bundle: Bundle, group: str) -> Iterator[Probe]:
    """A group's probes. Having none is an error, since verifying nothing would pass."""
    names = [name for name in bundle.manifest.files if name.startswith(f"probes/{group}/")]
    if not names:
        raise InputError(f"{bundle.folder} has no probes for {group}. Build it again.")
    for path in map(bundle.file, names):
        try:
            with np.load(path, allow_pickle=False) as archive:
                inputs, outputs = (
                    {key.removeprefix(side): archive[key] for key in archive if key.startswith(side)}
                    for side in ("in.", "out.")
                )
        except (ValueError, zipfile.BadZipFile) as error:
            raise damaged(path, error) from None
        yield Probe(path.stem, inputs, outputs)
