"""What trained weights and the makers' own tools bring, put into the stand-in."""

import shutil

import numpy as np
import onnx_ir as ir
import pytest

from tests.support import build, damaged_copy, unavailable
from tests.support import omnivoice as support
from voxkiln.export.omnivoice import fetch
from voxkiln.export.omnivoice.bridge_cache import SNAPSHOT
from voxkiln.runtime import hub, verify
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.bundle.probes import read_probes

OFFSET = 66


def with_real_logits(tensors):
    """A spread like that of the published model's logits, about an offset that a codebook's entries share."""
    # One channel of the hidden rows is large and steady, as trained Qwen models have.
    for name in ("llm.embed_tokens.weight", "audio_embeddings.weight"):
        tensors[name][:, 0] = 1 if "audio" in name else 8
    tensors["llm.norm.weight"][0] = 1
    heads = tensors["audio_heads.weight"]
    heads *= 3
    # That channel comes out of the last norm at about 3.19.
    heads[:, 0] = OFFSET / 3.19


@pytest.mark.real
@pytest.mark.parametrize("format", ["lean", "bridge"])
def test_logits_of_real_size_verify_on_webgpu_and_real_defects_do_not(tmp_path, format):
    source = support.edited_checkpoint(tmp_path, with_real_logits)
    bundle = build("omnivoice", tmp_path / "out", f"source={source}", f"format={format}", "until=export")
    logits = np.concatenate([p.outputs["conditional"] for p in read_probes(Bundle.open(bundle), "backbone")], axis=1)
    assert logits.mean() == pytest.approx(OFFSET, rel=0.15) and logits.std(axis=-1).mean() > 5
    verification = verify(bundle, ["webgpu"])
    if not verification.ran_on("webgpu"):
        unavailable(verification.why_not("webgpu"))
    assert verification.verdict == "verified on webgpu"

    def swap_kernels(graph):
        one, other = (graph.initializers[f"llm.layers.{layer}.mlp.up_proj.weight"] for layer in (0, 1))
        values = one.const_value.numpy(), other.const_value.numpy()
        other.const_value, one.const_value = ir.tensor(values[0], name=other.name), ir.tensor(values[1], name=one.name)

    backbone = next(path.name for path in bundle.glob("*.onnx") if "backbone" in path.name or "main" in path.name)
    swapped = damaged_copy(bundle, tmp_path, lambda copy: support.edit_graph(copy / backbone, swap_kernels))
    assert "exact pass, plain" in support.failures(verify(swapped, ["cpu"]).checks)


def test_the_decoder_is_probed_with_the_codes_of_speech():
    bundle = Bundle.open(support.bundle())
    heard = {probe.name: probe.outputs["codes"] for probe in read_probes(bundle, "encoder")}["long"]
    given = {probe.name: probe.inputs["codes"] for probe in read_probes(bundle, "decoder")}["instructed"]
    # The encoder heard more of the sentence for the second, which changes some codes.
    assert (given == heard).mean() > 0.3


def test_a_fine_tune_without_a_codec_takes_the_one_that_the_makers_loader_does(tmp_path, monkeypatch):
    tuned = shutil.copytree(support.checkpoint(), tmp_path / "checkpoint-500")
    asked, snapshot = [], (tuned / "audio_tokenizer").rename(tmp_path / "abc123")
    # A fake download, since the real codec does not fit the stand-in.
    monkeypatch.setattr(hub, "download_matching", lambda repo, *_, **__: asked.append(repo) or hub.Snapshot(snapshot))
    manifest = Bundle.open(build("omnivoice", tmp_path / "out", f"source={tuned}", "until=export")).manifest
    assert asked == ["eustlb/higgs-audio-v2-tokenizer"] and manifest.source["codec"] == f"{fetch.CODEC_REPO}@abc123"
    assert manifest.files == Bundle.open(support.bundle()).manifest.files


def test_the_bridge_gets_a_hub_cache_that_holds_this_bundle_and_no_earlier_one(voxkiln, tmp_path):
    from huggingface_hub.file_download import repo_folder_name

    keys = ("omnivoice", f"source={support.checkpoint()}", "until=export", f"out={tmp_path}")
    assert f"HF_HOME for the bridge: {tmp_path}/bridge" in voxkiln("build", *keys, "format=bridge").out
    repo = repo_folder_name(repo_id="MarkShark2/omnivoice-onnx-kv-b1-fp16", repo_type="model")
    (snapshot,) = (tmp_path / "bridge" / "hub" / repo / "snapshots").iterdir()
    # The bridge resolves links before it looks at the folder's name.
    assert snapshot.resolve() == tmp_path / "bridge" / SNAPSHOT
    for name in ("main-kv-fp16-b1.onnx_data", "main-kv-fp16-b1-manifest.json", "encoder-fixed.onnx", "config.json"):
        assert (snapshot / f"omnivoice-{name}").read_bytes() == (tmp_path / "bundle" / f"omnivoice-{name}").read_bytes()
    assert voxkiln("verify", snapshot, "--target", "cpu").code == 0
    assert voxkiln("build", *keys, "format=lean").code == 0
    assert not (tmp_path / "bridge").exists()
