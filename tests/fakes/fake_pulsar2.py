"""A FAKE of Axera's compiler. It enforces the documented interface, and quantises and compiles nothing.

Its .axmodel is the float graph, and its simulator is ONNX Runtime. Like a container, it sees no absolute path.
FAKE_PULSAR2_FAILS names an input file on which the build fails.
"""

import argparse
import io
import json
import os
import re
import shutil
import sys
import tarfile
from pathlib import Path

import numpy as np
import onnxruntime

CONFIG_KEYS = {
    "model_type",
    "target_hardware",
    "npu_mode",
    "quant",
    "input_processors",
    "output_processors",
    "compiler",
}
QUANT_KEYS = {"input_configs", "layer_configs", "calibration_method", "precision_analysis", "precision_analysis_method"}
QUANT_KEYS |= {"conv_bias_data_type", "ln_scale_data_type", "transformer_opt_level"}


def relative(text):
    path = Path(text)
    assert not path.is_absolute() and ".." not in path.parts and not path.is_symlink(), f"{text} is not mounted"
    return path


def session(path):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(path.read_bytes(), options)


def build(arguments):
    if arguments.input.name == os.environ.get("FAKE_PULSAR2_FAILS"):
        sys.exit("Traceback:\n\x1b[31mTileFailException: AxQuantizedConv does not fit\x1b[0m\nsee the manual")
    config, model = json.loads(arguments.config.read_text()), session(arguments.input)
    quant, shapes = config["quant"], {value.name: tuple(value.shape) for value in model.get_inputs()}
    assert set(config) <= CONFIG_KEYS and set(quant) <= QUANT_KEYS
    assert config["npu_mode"] in ("NPU1", "NPU2", "NPU3") and config["target_hardware"] == "AX650"
    assert quant["calibration_method"] in ("MinMax", "Percentile", "MSE", "KL")
    assert all(layer["data_type"] in ("U8", "S8", "U16", "S16", "FP32") for layer in quant["layer_configs"])
    for entries in (quant["input_configs"], config["input_processors"]):
        assert sorted(entry["tensor_name"] for entry in entries) == sorted(shapes)
    assert [entry["tensor_name"] for entry in config["output_processors"]] == [out.name for out in model.get_outputs()]
    listings = set()
    for entry in quant["input_configs"]:
        assert entry["calibration_format"] == "Numpy"
        with tarfile.open(relative(entry["calibration_dataset"])) as archive:
            listings.add(tuple(archive.getnames()))
            for member in archive:
                array = np.load(io.BytesIO(archive.extractfile(member).read()))
                assert (array.shape, array.dtype) == (shapes[entry["tensor_name"]], np.float32)
    assert len(listings) == 1 and listings != {()}, "samples are paired by file name"
    arguments.output_dir.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(arguments.input, arguments.output_dir / arguments.output_name)


def run(arguments):
    def file(folder, case, value):
        return folder / case / (re.sub(r"[^a-zA-Z0-9_-]", "_", value.name) + ".bin")

    model = session(arguments.model)
    for case in arguments.list.read_text().split() if arguments.list else [""]:
        feed = {
            value.name: np.fromfile(file(arguments.input_dir, case, value), np.float32).reshape(value.shape)
            for value in model.get_inputs()
        }
        for value, result in zip(model.get_outputs(), model.run(None, feed), strict=True):
            result.tofile(file(arguments.output_dir, case, value))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(allow_abbrev=False)
    commands = parser.add_subparsers(required=True)
    for action, paths in ((build, ("input", "config", "output_dir")), (run, ("model", "input_dir", "output_dir"))):
        command = commands.add_parser(action.__name__, allow_abbrev=False)
        command.set_defaults(action=action)
        for name in paths:
            command.add_argument(f"--{name}", type=relative, required=True)
    commands.choices["build"].add_argument("--output_name", default="compiled.axmodel")
    commands.choices["run"].add_argument("--list", type=relative)
    parsed = parser.parse_args()
    parsed.action(parsed)
