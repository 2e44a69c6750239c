"""Kokoro bundles, each built once: narrow stand-ins for the quick tests, and the real model for the rest."""

import json

import gguf
import pytest

from tests.support import ROOT
from voxkiln.quantize.gguf_writing import write_gguf
from voxkiln.runtime.bundle.gguf_file import Field, GgufFile

REPO = "onnx-community/Kokoro-82M-v1.0-ONNX"
LANGUAGES = ["en-us", "en-gb", "es", "fr-fr", "hi", "it", "ja", "pt-br", "zh"]
# Each build of the real model takes gigabytes of disk for a while, so they take turns in one process.
REAL_KOKORO = pytest.mark.xdist_group("kokoro")


def sentences(language):
    return (ROOT / "configs" / "sentences" / f"{language.split('-')[0]}.txt").read_text("utf-8").splitlines()


def model_file(bundle):
    return next(bundle.glob("*.gguf"))


def rewrite_gguf(path, change):
    """`change(fields, tensors)` edits them in place. A tensor is [float values, ggml type]."""
    file = GgufFile(path)
    fields = {key: Field(field.type, _plain(field)) for key, field in file.fields.items()}
    tensors = {name: [tensor.values().copy(), tensor.type] for name, tensor in file.tensors.items()}
    del file
    change(fields, tensors)
    path.unlink()
    write_gguf(path, fields.pop("general.architecture").value, fields, tensors)


def _plain(field):
    if field.type == "uint8[]":
        return field.value.tobytes()
    return field.value.tolist() if hasattr(field.value, "tolist") else field.value


def change_tensor(name, values=None, stored_as=None):
    """A damage to one tensor, by the name that the bundle's loader knows it by."""

    def change(fields, tensors):
        numbered = fields.get("kokoro.tensor_names")
        tensor = tensors[f"kokoro.{numbered.value.index(name)}" if numbered else name]
        if values:
            tensor[0] = values(tensor[0])
        if stored_as:
            tensor[1] = gguf.GGMLQuantizationType[stored_as]

    return lambda bundle: rewrite_gguf(model_file(bundle), change)


def verify(voxkiln, bundle, *flags):
    """The exit code, the verdict and the checks."""
    outcome = voxkiln("verify", bundle, "--json", *flags)
    result = json.loads(outcome.out)
    return outcome.code, result["verdict"], result["checks"]


def failures(checks):
    return {check["name"]: check["reason"] for check in checks if check["status"] == "failed"}
