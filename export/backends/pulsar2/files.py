"""What Pulsar2 needs beside a graph: a config, and the command that joins it to the calibration."""

from collections.abc import Sequence
from pathlib import Path

from voxkiln.runtime.bundle.calibration import CALIBRATION, archive_name
from voxkiln.runtime.storage import write_json
from voxkiln.runtime.targets._axmodel import SUFFIX

CONFIGS, COMPILED = "pulsar2", "compiled"


def write_config(folder: Path, graph: str, inputs: Sequence[str], outputs: Sequence[str]) -> None:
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
    config = {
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
    write_json(folder / _config(graph), config)


def graphs_to_compile(folder: Path) -> list[str]:
    """The smallest first, so that a compiler that does not work shows it sooner."""
    graphs = (path.stem for path in (folder / CONFIGS).glob("*.json"))
    return sorted(graphs, key=lambda graph: ((folder / f"{graph}.onnx").stat().st_size, graph))


def files_for(folder: Path, graph: str) -> list[str]:
    archives = sorted(archive_name(graph, path.stem) for path in (folder / CALIBRATION / graph).iterdir())
    return [f"{graph}.onnx", _config(graph), *archives]


def build_arguments(graph: str) -> list[str]:
    output = ["--output_dir", f"{COMPILED}/{graph}", "--output_name", f"{graph}{SUFFIX}"]
    return ["build", "--input", f"{graph}.onnx", "--config", _config(graph), *output]


def instructions(folder: Path) -> str:
    commands = "".join(f"  pulsar2 {' '.join(build_arguments(graph))}\n" for graph in graphs_to_compile(folder))
    return (
        f"In a copy of the bundle, on a machine with Pulsar2, run:\n{commands}"
        f"Then build again with compiled=THAT_COPY/{COMPILED}, or give pulsar2=COMMAND to have all this done."
    )


def write_instructions(folder: Path) -> None:
    (folder / "COMPILING.txt").write_text(f"{instructions(folder)}\n", "utf-8", newline="\n")


def _config(graph: str) -> str:
    return f"{CONFIGS}/{graph}.json"
