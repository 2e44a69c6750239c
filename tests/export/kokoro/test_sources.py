"""Checkpoints, voices and keys. The checkpoints are stand-ins with the layout of the makers' file."""

import json
import os
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch

from voxkiln.export.kokoro.checkpoint import read_checkpoint
from voxkiln.export.kokoro.graph import weight_shapes
from voxkiln.export.kokoro.stand_in import NARROW, random_styles, random_weights
from voxkiln.runtime import extras, hub, load
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.engines.kokoro.audiocpp import is_weight_normed

WEIGHTS = random_weights(weight_shapes(NARROW))
OLDER, NEWER = ("weight_g", "weight_v"), ("parametrizations.weight.original0", "parametrizations.weight.original1")


def checkpoint(names=OLDER):
    components = {}
    for name, values in WEIGHTS.items():
        component, key = name.split(".", 1)
        state, tensor = components.setdefault(component, {}), torch.from_numpy(values.copy())
        if is_weight_normed(name, values.shape):
            stem = f"module.{key.removesuffix('weight')}"
            state |= {stem + names[0]: torch.norm_except_dim(tensor), stem + names[1]: 7 * tensor}
        else:
            state[f"module.{key}"] = tensor
    return components


@pytest.fixture
def folder(tmp_path):
    """Laid out as the makers' repository is."""
    folder = tmp_path / "my kokoro"
    (folder / "voices").mkdir(parents=True)
    torch.save(checkpoint(), folder / "kokoro-v1_0.pth")
    (folder / "config.json").write_text(NARROW.model_dump_json(), "utf-8")
    torch.save(torch.from_numpy(random_styles("mine"))[:, None], folder / "voices" / "if_mine.pt")
    return folder


@pytest.fixture
def build(voxkiln, tmp_path):
    return lambda *keys: voxkiln("build", "kokoro", f"out={tmp_path / 'out'}", "until=export", *keys)


@pytest.mark.parametrize("content", [checkpoint(), checkpoint(NEWER), {"net": checkpoint(), "epoch": 3}])
def test_weight_norm_is_folded_under_either_name(tmp_path, content):
    torch.save(content, tmp_path / "a.pth")
    read = read_checkpoint(tmp_path / "a.pth")
    assert read.keys() == WEIGHTS.keys()
    for name, values in WEIGHTS.items():
        np.testing.assert_allclose(read[name], values, rtol=1e-5)


def test_a_fine_tunes_instance_norm_is_folded_into_its_style_layer(tmp_path):
    torch.manual_seed(0)
    content, x, style = checkpoint(), torch.randn(1, 32, 9), torch.randn(128)
    scale, shift = torch.randn(2, 32)
    content["predictor"] |= {"module.F0.0.norm1.norm.weight": scale, "module.F0.0.norm1.norm.bias": shift}
    torch.save(content, tmp_path / "a.pth")

    def styled(weights, **affine):
        matrix, bias = (torch.from_numpy(weights[f"predictor.F0.0.norm1.fc.{part}"]) for part in ("weight", "bias"))
        gamma, beta = (matrix @ style + bias)[:, None].chunk(2)
        return (1 + gamma) * torch.nn.functional.instance_norm(x, **affine) + beta

    torch.testing.assert_close(styled(read_checkpoint(tmp_path / "a.pth")), styled(WEIGHTS, weight=scale, bias=shift))


@pytest.mark.real
def test_a_checkpoint_from_a_mock_hub_builds_scores_and_verifies(voxkiln, folder, tmp_path, monkeypatch):
    monkeypatch.setattr(hub, "download_matching", lambda *_, **__: hub.Snapshot(folder))
    outcome = voxkiln("build", "kokoro", "source=a/b", f"out={tmp_path / 'out'}", "eval.whisper=null", "eval.count=1")
    assert outcome.code == 0, outcome.err
    report = json.loads((tmp_path / "out" / "report.json").read_text())
    assert [result["language"] for result in report["results"]] == ["it", "it"]
    assert Bundle.open(tmp_path / "out").manifest.source["revision"] == folder.name
    with load(tmp_path / "out") as speaker:
        np.testing.assert_array_equal(speaker.engine.package.styles("if_mine"), random_styles("mine"))


@pytest.mark.parametrize(
    ("component", "key", "value", "words"),
    [
        ("bert_encoder", "bias", None, ["lacks", "bert_encoder.bias"]),
        ("bert_encoder", "bias", torch.zeros(5), ["bert_encoder.bias", "[5]", "[32]"]),
        ("bert_encoder", "bias", torch.full([32], torch.nan), ["bert_encoder.bias", "not finite"]),
        ("decoder", "F0_conv.weight_g", None, ["decoder.F0_conv.weight_g"]),
    ],
)
def test_a_bad_tensor_is_refused_by_name(build, folder, component, key, value, words):
    content = checkpoint()
    content[component][f"module.{key}"] = value
    torch.save(content, folder / "kokoro-v1_0.pth")
    build(f"source={folder}").refused("kokoro-v1_0.pth", *words)


def test_a_checkpoint_that_holds_code_is_refused_unrun(build, folder, tmp_path):
    class Planted:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save(checkpoint() | {"extra": Planted()}, folder / "kokoro-v1_0.pth")
    build(f"source={folder}").refused("more than tensors")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("kokoro-v1_0.pth", b"PK\x03\x04 cut short", ["kokoro-v1_0.pth", "not a PyTorch file"]),
        ("model.onnx", b"version https://git-lfs", ["model.onnx", "not an ONNX model"]),
        ("model.onnx", onnx.ModelProto(ir_version=9).SerializeToString(), ["model.onnx", "truncated"]),
        ("second.pth", b"", ["second.pth", "one file"]),
        ("config.json", b'{"hidden_dim": "wide"}', ["config.json", "hidden_dim"]),
        ("voices/af_short.bin", bytes(1024), ["af_short.bin", "510 x 256"]),
    ],
)
def test_a_bad_file_is_named(build, folder, name, content, words):
    (folder / name).write_bytes(content)
    build(f"source={folder}").refused(*words)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        (["languages=[it,de]"], ["'de'", "pt-br"]),
        (["languages=it,es"], ["no voice for es"]),
        (["format=onnx", "precision=q8"], ["onnx", "fp32"]),
        (["precision=fp32"], ["audiocpp", "q8_0 or bf16"]),
        (["precision=q4"], ["precision=q4", "bf16"]),
        (["format=gguf"], ["format=gguf", "crispasr"]),
        ([f"voices={Path(__file__).parent}"], ["holds no voice"]),
        (["format=crispasr", f"model_spec={__file__}"], ["model_spec", "audiocpp"]),
    ],
)
def test_a_bad_key_is_named(build, folder, keys, words):
    build(f"source={folder}", *keys).refused(*words)


def test_a_missing_extra_is_named_before_any_download(build, monkeypatch):
    installed = extras._installed
    monkeypatch.setattr(extras, "_installed", lambda library: None if library == "fugashi" else installed(library))
    monkeypatch.delattr(hub, "download_matching")
    build("languages=en,ja").refused("voxkiln[ja]", "languages=")


def test_a_misnamed_voice_is_left_out_with_a_warning(build, folder):
    (folder / "voices" / "narrator.bin").write_bytes(random_styles("narrator").tobytes())
    outcome = build(f"source={folder}", f"voices={folder / 'voices'}", "format=onnx", "fast=false")
    assert outcome.code == 0
    assert "left out narrator.bin" in outcome.err


@pytest.mark.parametrize(
    ("fake_npm", "keys", "words"),
    [
        (None, [], ["voices=FOLDER", "npm_voices=true"]),
        (None, ["npm_voices=true"], ["needs npm"]),
        ("exit('offline')", ["npm_voices=true"], ["kokoro-js", "offline"]),
        ("open('other.tgz', 'w')", ["npm_voices=true"], ["not the published one"]),
    ],
)
def test_a_source_without_voices_says_where_to_get_them(build, folder, tmp_path, monkeypatch, fake_npm, keys, words):
    (folder / "voices" / "if_mine.pt").unlink()
    monkeypatch.setenv("PATH", str(tmp_path))
    if fake_npm:
        (tmp_path / "npm").write_text(f"#!{sys.executable}\n{fake_npm}")
        (tmp_path / "npm").chmod(0o755)
    build(f"source={folder}", *keys).refused(*words)
