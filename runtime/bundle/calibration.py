"""Real inputs of a static graph, in Pulsar2's `Numpy` format: a tar for each input, paired by member name.

Unlike `NumpyObject`, it holds no pickle.
"""

import io
import tarfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.bundle.probes import Tensors, read_array
from voxkiln.runtime.errors import damaged

CALIBRATION = "calibration"


def archive_name(graph: str, tensor: str) -> str:
    return f"{CALIBRATION}/{graph}/{tensor}.tar"


def write_calibration(folder: Path, graph: str, samples: Iterable[Tensors]) -> None:
    (folder / CALIBRATION / graph).mkdir(parents=True)
    with ExitStack() as stack:
        archives: dict[str, tarfile.TarFile] = {}
        for index, sample in enumerate(samples):
            for name, array in sample.items():
                if name not in archives:
                    archives[name] = stack.enter_context(tarfile.open(folder / archive_name(graph, name), "w"))
                content = io.BytesIO()
                np.save(content, np.ascontiguousarray(array), allow_pickle=False)
                member = tarfile.TarInfo(f"{index:04}.npy")
                member.size = content.tell()
                content.seek(0)
                archives[name].addfile(member, content)


def read_calibration(bundle: Bundle, graph: str, inputs: Iterable[str]) -> list[Tensors]:
    arrays = {name: list(_arrays(bundle.file(archive_name(graph, name)))) for name in inputs}
    counts = {len(each) for each in arrays.values()}
    if len(counts) != 1 or 0 in counts:
        raise damaged(bundle.folder / CALIBRATION / graph, "its archives are empty or of different lengths")
    return [dict(zip(arrays, sample, strict=True)) for sample in zip(*arrays.values(), strict=True)]


def _arrays(path: Path) -> Iterator[NDArray[Any]]:
    try:
        with tarfile.open(path, "r:") as archive:
            for member in filter(None, map(archive.extractfile, archive)):
                yield read_array(io.BytesIO(member.read()))
    except (tarfile.TarError, ValueError, EOFError) as error:
        raise damaged(path, error) from None
