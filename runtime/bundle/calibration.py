"""What Pulsar2 needs beside a static graph: a config, and real inputs.

Each input is one tar in Pulsar2's `Numpy` format, which holds no pickle. Members of the same name form a sample.
"""

import io
import tarfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.bundle.probes import Tensors, read_array
from voxkiln.runtime.errors import damaged

CALIBRATION, CONFIGS = "calibration", "pulsar2"


def archive_name(graph: str, tensor: str) -> str:
    return f"{CALIBRATION}/{graph}/{tensor}.tar"


def config_name(graph: str) -> str:
    return f"{CONFIGS}/{graph}.json"


def compiler_config(graph: str, inputs: Sequence[str], outputs: Sequence[str]) -> dict[str, Any]:
    """16-bit activations with MinMax ranges, the settings that are known to work on a card."""
    datasets = [
        {
            "tensor_name": name,
            "calibration_dataset": archive_name(graph, name),
            "calibration_format": "Numpy",
            "calibration_size": -1,
        }
        for name in inputs
    ]
    return {
        "model_type": "ONNX",
        "target_hardware": "AX650",
        "npu_mode": "NPU3",
        "quant": {
            "input_configs": datasets,
            "layer_configs": [{"start_tensor_names": ["DEFAULT"], "end_tensor_names": ["DEFAULT"], "data_type": "U16"}],
            "calibration_method": "MinMax",
            "precision_analysis": True,
            "precision_analysis_method": "EndToEnd",
            "conv_bias_data_type": "S32",
            "ln_scale_data_type": "FP32",
            "transformer_opt_level": 1,
        },
        "input_processors": [{"tensor_name": name, "src_dtype": "FP32"} for name in inputs],
        "output_processors": [{"tensor_name": name, "output_dtype": "FP32"} for name in outputs],
        "compiler": {"check": 0},
    }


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
