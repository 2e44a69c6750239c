import json

import numpy as np
import onnx
import pytest

from tests.support import build, damaged_copy
from voxkiln.export.backends.onnx import PrecisionOptions
from voxkiln.export.backends.onnx.precision import reduce
from voxkiln.runtime import load, verify
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.verification.checks import failed


@pytest.fixture(scope="module")
def reduced(module_path):
    keys = ("source=stand-in", "languages=en-us", "format=onnx", "precision=auto", "fast=false", "until=export")
    return build("kokoro", module_path("auto"), *keys)


def test_auto_gives_a_verified_bundle_and_a_report_that_says_why(reduced):
    assert verify(reduced).verdict == "verified on cpu"
    report = json.loads((reduced.parent / "report.json").read_text())["bundle"]
    layers = report["details"]["reduction"]["layers"]
    assert report["precision"] == "auto"
    assert "int8" in {layer["stored"] for layer in layers}
    page = (reduced.parent / "report.html").read_text()
    assert all(layer["why"] and layer["why"] in page for layer in layers if layer["computed"] == "fp32")


@pytest.mark.parametrize(
    ("weight", "change", "gate"),
    [
        ("decoder.generator.conv_post.bias", lambda values: values + 0.2, "level"),
        ("decoder.generator.conv_post.weight", lambda values: values[::-1], "log-mel"),
        ("predictor.duration_proj.linear_layer.bias", lambda values: values + 3, "durations"),
    ],
)
def test_damage_fails_its_gate(reduced, tmp_path, weight, change, gate):
    def damage(copy):
        model = onnx.load(copy / "model.onnx")
        tensor = next(tensor for tensor in model.graph.initializer if tensor.name == weight)
        tensor.CopyFrom(onnx.numpy_helper.from_array(change(onnx.numpy_helper.to_array(tensor)), weight))
        onnx.save(model, copy / "model.onnx")

    assert f"en-us {gate}" in [check.name for check in failed(verify(damaged_copy(reduced, tmp_path, damage)).checks)]


def test_a_voice_in_fp16_verifies_streams_and_is_no_base_for_training(tiny_voice, tmp_path, voxkiln):
    reduce(PrecisionOptions(precision="fp16", budget=0.5), out := tmp_path / "half", tiny_voice)
    assert (out / "model.onnx").stat().st_size < 0.8 * (tiny_voice / "model.onnx").stat().st_size
    # No build recorded this step, so the record of the float build goes.
    Bundle.open(out).amend(recipe={})
    assert verify(out).verdict == "verified on cpu"
    with load(out) as speaker:
        assert np.abs(speaker.speak("Hi, you.").samples).max() > 0
    outcome = voxkiln("build", "vits", f"source={out / 'model.onnx'}", f"out={tmp_path / 'again'}")
    assert outcome.code == 2
    assert "Use the float voice" in outcome.err


def test_kokoro_for_webgpu_is_held_to_its_own_budget(tmp_path):
    keys = ("source=stand-in", "languages=en-us", "format=webgpu", "precision=fp16", "budget=0.7", "page=false")
    checks = verify(build("kokoro", tmp_path, *keys, "until=export"), ["cpu"]).checks
    assert {check.limit for check in checks if "log-mel" in check.name} == {0.7}
