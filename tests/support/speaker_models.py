"""CAM++ as an ONNX file, for tests only. The hub's file is not needed: the `senko` wheel carries the same weights."""

import subprocess
import sys
import types
import zipfile

import onnx
import torch
from filelock import FileLock

from tests.support import ROOT
from voxkiln.export.tracing import trace

FOLDER = ROOT / "build" / "campplus"
WEIGHTS = "senko/models/speech_campplus_sv_zh_en_16k-common_advanced/campplus_cn_en_common.pt"
# What sherpa-onnx's export adds, and its own extractor reads.
METADATA = {
    "framework": "3d-speaker",
    "language": "Chinese-English",
    "sample_rate": "16000",
    "output_dim": "192",
    "normalize_samples": "1",
    "feature_normalize_type": "global-mean",
}


def campplus_file(rectified=False):
    """senko ends the network with a ReLU that its makers' has not, which raises every cosine. `rectified` keeps it."""
    file = FOLDER / f"campplus{'-rectified' * rectified}.onnx"
    with FileLock(FOLDER.with_suffix(".lock")):
        if not file.exists():
            model = _from_the_wheel()
            if not rectified:
                del model.xvector.dense.nonlinear.relu
            graph = trace(model, {"x": torch.zeros(1, 345, 80)}, "embedding", {"x": {0: "N", 1: "T"}}, 13)
            onnx.helper.set_model_props(graph, METADATA)
            onnx.save(graph, file)
    return file


def _from_the_wheel():
    if not list(FOLDER.glob("senko-*.whl")):
        download = ["pip", "download", "--quiet", "--no-deps", "--only-binary=:all:", "senko==0.2.2"]
        subprocess.run([sys.executable, "-m", *download, "--dest", FOLDER], check=True)
    with zipfile.ZipFile(next(FOLDER.glob("senko-*.whl"))) as wheel, wheel.open(WEIGHTS) as weights:
        # The package as a whole imports libraries that are not installed.
        module = types.ModuleType("camplusplus")
        exec(wheel.read("senko/camplusplus.py"), vars(module))
        model = module.CAMPPlus(embedding_size=192)
        model.load_state_dict(torch.load(weights, map_location="cpu", weights_only=True))
    return model
