import json
import shutil
from collections import namedtuple

import ml_dtypes
import numpy as np
import onnx
import pytest

from tests.support import build
from tests.support import omnivoice as support
from voxkiln.export.omnivoice import export
from voxkiln.export.omnivoice.stand_in import configs
from voxkiln.export.omnivoice.tensors import model_shapes
from voxkiln.runtime import verify
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.storage import read_json


def signature(values):
    kinds = {value.name: value.type.tensor_type for value in values}
    return [
        (
            name,
            onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type).name,
            [d.dim_param or d.dim_value for d in kind.shape.dim],
        )
        for name, kind in kinds.items()
    ]


def test_the_stand_in_builds_to_a_report_and_is_not_verified_by_a_cpu(voxkiln, tmp_path, monkeypatch):
    monkeypatch.setattr("voxkiln.runtime.targets.webgpu._devices", list)
    outcome = voxkiln("build", "omnivoice", "source=stand-in", "eval.count=1", f"out={tmp_path}")
    assert outcome.code == 0, outcome.err
    assert "(stand-in: random weights): not run on its target" in outcome.out
    assert "non-commercial" in outcome.err
    assert "non-commercial" in (tmp_path / "bundle" / "LICENCES.txt").read_text()
    assert [result["name"] for result in read_json(tmp_path / "report.json")["results"]] == ["bundle", "float source"]
    assert "from the exact pass" in (tmp_path / "report.html").read_text()


def test_a_stand_in_given_as_a_folder_is_still_labelled():
    assert Bundle.open(support.bundle()).stand_in


def test_the_bridge_finds_its_files_and_tensors():
    folder = support.bundle("bridge")
    assert read_json(folder / "omnivoice-main-kv-fp16-b1-manifest.json") == ["omnivoice-main-kv-fp16-b1.onnx_data"]
    assert read_json(folder / "omnivoice-config.json") == {
        "audio_vocab_size": 1025,
        "audio_mask_id": 1024,
        "num_audio_codebook": 8,
        "audio_codebook_weights": [8, 8, 6, 6, 4, 4, 2, 2],
        "sampling_rate": 24000,
        "frame_rate": 25,
    }
    graph = onnx.load(folder / "omnivoice-main-kv-fp16-b1.onnx").graph
    slots = [(slot, "float16", [1, 2, "seq_full", 32]) for slot in ("key_0", "key_1", "value_0", "value_1")]
    assert signature(graph.input) == [
        ("input_ids", "int64", [1, 8, "seq_new"]),
        ("audio_mask", "bool", [1, "seq_new"]),
        ("attention_mask", "bool", [1, 1, "seq_new", "seq_full"]),
        ("position_ids", "int64", [1, "seq_new"]),
        ("target_positions", "int64", [1, "seq_new"]),
        *((f"past_{slot}", *rest) for slot, *rest in slots),
    ]
    assert signature(graph.output) == [
        ("audio_logits", "float16", [1, 8, "seq_new", 1025]),
        *((f"present_{slot}", *rest) for slot, *rest in slots),
    ]
    # It loads each codec graph from the one file's bytes.
    decoder, encoder = (
        onnx.load_from_string((folder / f"omnivoice-{name}.onnx").read_bytes())
        for name in ("decoder-webgpu", "encoder-fixed")
    )
    for model in (decoder, encoder):
        onnx.checker.check_model(model, full_check=True)
    audio, codes = ("float32", [1, 1, "samples"]), ("int64", [1, 8, "frames"])
    assert signature([*decoder.graph.input, *decoder.graph.output]) == [
        ("audio_codes", *codes),
        ("audio_values", *audio),
    ]
    assert signature([*encoder.graph.input, *encoder.graph.output]) == [
        ("input_values", *audio),
        ("audio_codes", *codes),
    ]
    # With its output, each node has to fit WebGPU's default of eight storage buffers.
    assert max(len(node.input) for node in (*graph.node, *decoder.graph.node, *encoder.graph.node)) < 8
    operators = [node.op_type for node in decoder.graph.node]
    assert (operators.count("Gather"), operators.count("ConvTranspose")) == (1, 0)


def test_the_full_size_stand_in_has_the_published_parameter_count():
    assert sum(map(np.prod, model_shapes(configs(full_size=True)[0]).values())) // 10**6 == 612


def test_a_bfloat16_checkpoint_exports_in_shards(tmp_path, monkeypatch):
    def narrow(tensors):
        tensors.update({name: value.astype(ml_dtypes.bfloat16) for name, value in tensors.items() if "weight" in name})

    monkeypatch.setattr(export.webgpu, "SHARD_BYTES", 1_100_000)
    folder = build("omnivoice", tmp_path, f"source={support.edited_checkpoint(tmp_path, narrow)}", "until=export")
    sizes = [path.stat().st_size for path in folder.glob("backbone*_data")]
    assert len(sizes) > 1
    assert max(sizes) <= 1_100_000
    assert support.failures(verify(folder, ["cpu"]).checks) == []


class TestRefusals:
    @pytest.fixture
    def refused(self, voxkiln, tmp_path):
        def run(source, *words):
            outcome = voxkiln("build", "omnivoice", f"source={source}", f"out={tmp_path / 'out'}")
            outcome.refused(*words)
            assert "float reference" not in outcome.err

        return run

    @pytest.mark.parametrize(
        ("file", "name"),
        [("model.safetensors", "llm.layers.1.mlp.up_proj.weight"), ("audio_tokenizer/model.safetensors", "fc2.bias")],
    )
    def test_a_missing_tensor(self, refused, tmp_path, file, name):
        refused(support.edited_checkpoint(tmp_path, lambda tensors: tensors.pop(name), file), file, name)

    def test_a_tensor_of_another_shape(self, refused, tmp_path):
        source = support.edited_checkpoint(tmp_path, lambda tensors: tensors.update({"llm.norm.weight": np.ones(3)}))
        refused(source, "llm.norm.weight", "[3]", "[64]")

    @pytest.mark.parametrize("name", ["model.safetensors", "tokenizer.json", "config.json"])
    def test_a_file_cut_short_or_missing(self, refused, tmp_path, name):
        source = shutil.copytree(support.checkpoint(), tmp_path / "checkpoint")
        (source / name).write_bytes((source / name).read_bytes()[:-9])
        refused(source, name)
        (source / name).unlink()
        refused(source, "lacks", name)

    def test_another_architecture(self, refused, tmp_path):
        source = shutil.copytree(support.checkpoint(), tmp_path / "checkpoint")
        config = read_json(source / "config.json")
        config["llm_config"]["rope_parameters"]["rope_type"] = "yarn"
        (source / "config.json").write_text(json.dumps(config))
        refused(source, "llm_config.rope_parameters.rope_type")

    def test_too_little_disk(self, refused, tmp_path, monkeypatch):
        monkeypatch.setenv("VOXKILN_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(10**6))
        refused("stand-in", "0.001 GB free", "VOXKILN_CACHE")

    def test_an_unreachable_hub(self, refused, tmp_path, monkeypatch):
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
        refused("k2-fsa/OmniVoice", "k2-fsa/OmniVoice", "source=FOLDER")

    def test_a_mistyped_folder(self, refused, tmp_path):
        refused(tmp_path / "absent", "does not exist")


def test_a_hub_snapshot_is_pinned_and_brings_its_licence(voxkiln, tmp_path, monkeypatch):
    """The hub is its client's own offline cache, filled with the stand-in."""
    commit, repository = "c" * 40, tmp_path / "hub" / "models--k2-fsa--OmniVoice"
    snapshot = shutil.copytree(support.checkpoint(), repository / "snapshots" / commit)
    (snapshot / "audio_tokenizer" / "LICENSE").write_text("The codec's terms")
    config = read_json(snapshot / "config.json")
    del config["stand_in"]
    (snapshot / "config.json").write_text(json.dumps(config))
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(commit)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    bundle = Bundle.open(build("omnivoice", tmp_path / "out", "until=export"))
    assert (bundle.manifest.source["revision"], bundle.manifest.weights) == (commit, "real")
    assert "non-commercial" in bundle.manifest.licences[0].terms
    assert bundle.file("LICENSE-codec.txt").read_text() == "The codec's terms"
