"""Every gate of `voxkiln verify`, each shown failing."""

import json
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest

from tests.support import damaged_copy


def verdict(voxkiln, bundle):
    outcome = voxkiln("verify", bundle, "--json")
    result = json.loads(outcome.out)
    return outcome.code, result["verdict"], [c["name"] for c in result["checks"] if c["status"] == "failed"]


def change_weight(name, change):
    def damage(bundle):
        model = onnx.load(bundle / "model.onnx")
        (tensor,) = [tensor for tensor in model.graph.initializer if tensor.name == name]
        array = onnx.numpy_helper.to_array(tensor).copy()
        change(array)
        tensor.CopyFrom(onnx.numpy_helper.from_array(array, name))
        onnx.save(model, bundle / "model.onnx")

    return damage


def add(where, amount):
    return lambda array: np.add.at(array, where, amount)


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_a_copied_bundle_verifies_without_torch(tiny_voice, tmp_path):
    copy = shutil.copytree(tiny_voice, tmp_path / "elsewhere")
    program = "import sys; sys.modules.update(torch=None, hydra=None); import voxkiln.pipeline.cli as c; exit(c.main())"
    result = subprocess.run(
        [sys.executable, "-c", program, "verify", copy], capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout.endswith("verified on cpu\n")


@pytest.mark.parametrize("fault", ["flip", "delete"])
def test_a_flipped_byte_or_a_lost_file_fails(voxkiln, tiny_voice, tmp_path, fault):
    model = shutil.copytree(tiny_voice, tmp_path / "copy") / "model.onnx"
    content = bytearray(model.read_bytes())
    content[len(content) // 2] ^= 1
    model.write_bytes(content) if fault == "flip" else model.unlink()
    assert verdict(voxkiln, model.parent) == (1, "failed", ["hashes"])


@pytest.mark.parametrize(
    ("name", "change", "probe"),
    [
        ("dec.conv_post.weight", add((0, 0, 3), 0.02), "probe short"),
        ("dec.conv_pre.bias", add(0, np.nan), "probe short"),
        ("dp.flows.0.m", add(0, -1.0), "probe sentence"),
        ("enc_p.emb.weight", add((20, slice(0, 16)), 1.0), "table of symbols"),
        # The prior's spread, which has no effect at zero noise.
        ("enc_p.proj.bias", add(slice(16, 32), 0.5), "probe with-noise"),
    ],
)
def test_a_changed_weight_fails_even_with_its_hash_updated(voxkiln, tiny_voice, tmp_path, name, change, probe):
    code, _, failures = verdict(voxkiln, damaged_copy(tiny_voice, tmp_path, change_weight(name, change)))
    assert code == 1 and probe in failures and "hashes" not in failures


@pytest.mark.parametrize(
    ("damage", "failure"),
    [
        (lambda bundle: edit_json(bundle / "model.onnx.json", espeak={"voice": "de"}), "description"),
        (lambda bundle: shutil.rmtree(bundle / "probes"), "contents"),
        (lambda bundle: (bundle / "model.onnx").write_bytes(b"not a graph"), "description"),
        (lambda bundle: (bundle / "probes" / "model" / "short.npz").write_bytes(b"PK\x03\x04"), "description"),
    ],
)
def test_other_damage_behind_matching_hashes_fails(voxkiln, tiny_voice, tmp_path, damage, failure):
    assert verdict(voxkiln, damaged_copy(tiny_voice, tmp_path, damage)) == (1, "failed", [failure])


def test_an_absent_target_is_not_run(voxkiln, tiny_voice, monkeypatch):
    monkeypatch.setattr("onnxruntime.get_available_providers", lambda: ["CPUExecutionProvider"])
    outcome = voxkiln("verify", tiny_voice, "--target", "cuda", "--json")
    result = json.loads(outcome.out)
    assert (outcome.code, result["verdict"]) == (3, "not run on its target")
    assert [check["status"] for check in result["checks"]] == [*["passed"] * 6, "not_run"]


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"format_version": 5}, "Upgrade"),
        ({"family": "os"}, "model family"),
        ({"sample_rate": "fast"}, "sample_rate"),
        ({"files": {"../secret": {"sha256": "", "bytes": 0}}}, "outside"),
        ({"files": {"C:\\secret": {"sha256": "", "bytes": 0}}}, "outside"),
        ({"files": {"/secret": {"sha256": "", "bytes": 0}}}, "outside"),
    ],
)
def test_a_bad_manifest_is_refused(voxkiln, tiny_voice, tmp_path, changes, expected):
    copy = shutil.copytree(tiny_voice, tmp_path / "copy")
    edit_json(copy / "manifest.json", **changes)
    voxkiln("verify", copy).refused(expected)


def test_a_folder_that_is_no_bundle_is_refused(voxkiln, tiny_voice, tmp_path):
    voxkiln("verify", tmp_path).refused(tmp_path, "manifest.json")
    voxkiln("verify", tiny_voice, "--target", "abacus").refused("abacus", "cpu")
    voxkiln("verify", tiny_voice, "--target", "vocoder=cpu").refused("vocoder", "model")
