import io
import json
import tarfile
from collections import Counter

import numpy as np
import onnx
import pytest

from tests.support.supertonic import ESTIMATOR, changed_source, scramble
from voxkiln.convert.graphs import load, values_by_name
from voxkiln.convert.rewriter import Rewriter
from voxkiln.convert.rewrites.fill_padding import FillPadding
from voxkiln.export.supertonic.calibration import sentences
from voxkiln.export.supertonic.cut_points import ROTARY, estimator_cut
from voxkiln.export.supertonic.parity import Parity, lengths
from voxkiln.export.supertonic.source import Source
from voxkiln.export.supertonic.static_graphs import StaticGraphs
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.engines.supertonic.languages import LANGUAGES, UNSPECIFIED
from voxkiln.runtime.engines.supertonic.layout import Bucket
from voxkiln.runtime.errors import CheckFailed

BUCKET = Bucket(32, 32)
ONE_BUCKET = ("buckets=32", "calibration_utterances=1", "until=convert")


def shapes(path):
    graph = onnx.load(path).graph
    return {
        value.name: [dim.dim_value for dim in value.type.tensor_type.shape.dim]
        for value in (*graph.input, *graph.output)
    }


def test_the_stand_in_has_the_releases_operators_and_names(supertonic_source):
    estimator, vocoder = (load(supertonic_source / name) for name in (ESTIMATOR, "onnx/vocoder.onnx"))
    counts = {"Conv": 86, "LayerNormalization": 36, "Pad": 28, "Erf": 28, "Where": 12, "Softmax": 8, "Sin": 3, "Cos": 3}
    assert counts.items() <= Counter(node.op_type for node in estimator.graph).items()
    assert {"Conv": 33, "Pad": 12, "Erf": 10}.items() <= Counter(node.op_type for node in vocoder.graph).items()
    time = "/vector_estimator/vector_field/time_encoder/mlp/mlp.2/linear/Gemm_output_0"
    assert {time, "/Sub_output_0", *(known for *_, known in ROTARY.values())} <= values_by_name(estimator).keys()


def test_the_files_have_the_names_and_inputs_that_ttsbot_uses(supertonic_static):
    rotary = {f"rope_{side}_{f}": [2, size, 32] for side, size in (("lat", 64), ("txt", 80)) for f in ("sin", "cos")}
    masks = {"latent_mask": [1, 1, 64], "text_mask": [1, 1, 80]}
    assert shapes(supertonic_static / "st_rope_T80_L64.onnx") == masks | rotary
    assert shapes(supertonic_static / "st_est_T80_L64.onnx") == masks | rotary | {
        "noisy_latent": [1, 144, 64],
        "text_emb": [1, 256, 80],
        "style_ttl": [1, 50, 256],
        "time_emb": [2, 64],
        "lat_last": [64, 1],
        "velocity": [1, 144, 64],
    }
    vocoder = {"latent": [1, 144, 64], "voc_mask": [1, 1, 384], "voc_last": [384, 1], "wav_tts": [1, 64 * 3072]}
    assert shapes(supertonic_static / "st_voc_L64.onnx") == vocoder
    assert np.load(supertonic_static / "time_table.npy").shape == (8, 2, 64)


def test_the_bundle_says_what_it_is_even_from_a_copied_stand_in(supertonic_static):
    assert Bundle.open(supertonic_static).stand_in
    assert "Erf is approximated" in (supertonic_static / "NOTICE").read_text()
    assert (supertonic_static / "LICENSE").is_file()
    assert str(supertonic_static.parent.parent) not in (supertonic_static / "manifest.json").read_text()


def test_calibration_has_every_step_voice_and_language_and_reaches_past_the_smaller_bucket(supertonic_static):
    def samples(graph, tensor):
        with tarfile.open(supertonic_static / "calibration" / graph / f"{tensor}.tar") as archive:
            return np.stack([np.load(io.BytesIO(archive.extractfile(member).read())) for member in archive])

    distinct = [
        len(np.unique(samples("st_est_T80_L64", name), axis=0)) for name in ("noisy_latent", "time_emb", "style_ttl")
    ]
    # Four utterances were asked for, and 28 more give a step each.
    assert distinct == [60, 8, 10]
    assert sorted(language for language, _ in sentences()) == sorted((*LANGUAGES, UNSPECIFIED))
    assert samples("st_est_T80_L64", "latent_mask").sum(-1).max() > 40
    assert len(samples("st_voc_L64", "latent")) == 32


def test_the_gate_runs_from_one_frame_to_a_full_bucket():
    assert [frames for _, frames in lengths(Bucket(96, 96))] == [1, 5, 40, 95, 96]


def test_leaving_out_the_edge_fill_fails_both_gates(supertonic_source, monkeypatch):
    def use_the_input_and_fill_nothing(self, node, build):
        nothing = build.op("Mul", build.op("MatMul", node.inputs[0], self._last), build.constant(0, np.float32))
        node.replace_input_with(0, build.op("Add", node.inputs[0], nothing))

    monkeypatch.setattr(FillPadding, "rewrite", use_the_input_and_fill_nothing)
    source = Source(supertonic_source)
    graphs, parity = StaticGraphs(source, 100, 60), Parity(source, BUCKET)
    with pytest.raises(CheckFailed, match=r"fill_padding changed(.|\n)*main_blocks.0/convnext.0/dwconv/Pad"):
        graphs.estimator(BUCKET, parity)
    monkeypatch.setattr(Rewriter, "_prove", lambda *_: 300.0)
    with pytest.raises(CheckFailed, match="before the Erf rewrite is below 100 dB"):
        graphs.estimator(BUCKET, parity)


def test_the_erf_gate_can_fail_and_names_its_setting(supertonic_source):
    source = Source(supertonic_source)
    with pytest.raises(CheckFailed, match=r"tanh_erf changed(.|\n)*Tanh node(.|\n)*erf_snr_db"):
        StaticGraphs(source, 100, 100).vocoder(BUCKET, Parity(source, BUCKET))


def test_cut_points_are_found_with_no_names_and_no_simplifier(supertonic_unsimplified, tmp_path):
    folder = changed_source(supertonic_unsimplified, tmp_path, scramble)
    named, scrambled = load(supertonic_unsimplified / ESTIMATOR), load(folder / ESTIMATOR)
    assert not any("/" in name for name in values_by_name(scrambled))
    cuts = [estimator_cut(model) for model in (named, scrambled)]
    assert [cut.edit(model).count for cut, model in zip(cuts, (named, scrambled), strict=True)] == [18, 18]
    for one, other in ((named, scrambled), (cuts[0].host, cuts[1].host)):
        assert [node.op_type for node in one.graph] == [node.op_type for node in other.graph]


def without_sines(model):
    for node in model.graph.node:
        node.op_type = "Tanh" if node.op_type == "Sin" else node.op_type


def with_another_input(model):
    model.graph.input.append(onnx.helper.make_tensor_value_info("guidance", onnx.TensorProto.FLOAT, [1]))


@pytest.mark.parametrize(("change", "cause"), [(without_sines, "rotary Sin table"), (with_another_input, "guidance")])
def test_an_unknown_structure_is_refused(voxkiln, supertonic_source, tmp_path, change, cause):
    source = changed_source(supertonic_source, tmp_path, change)
    voxkiln("build", "supertonic", f"source={source}", f"out={tmp_path}/out", *ONE_BUCKET).refused(cause)
    assert not (tmp_path / "out" / "bundle").exists()


def test_an_operator_that_the_card_lacks_stops_the_build(voxkiln, supertonic_source, tmp_path):
    def change(model):
        next(node for node in model.graph.node if node.op_type == "Sub" and "attn" in node.name).op_type = "Mean"

    source = changed_source(supertonic_source, tmp_path, change)
    outcome = voxkiln("build", "supertonic", f"source={source}", f"out={tmp_path}/out", *ONE_BUCKET)
    assert outcome.code == 1
    assert "would not compile for the AX650: Mean node /vector_estimator/vector_field/main_blocks.3" in outcome.err


@pytest.mark.parametrize(
    ("word", "cause"),
    [
        ("buckets=[96,8]", "32 to 1000"),
        ("buckets=2000", "32 to 1000"),
        ("buckets=big", "128x96"),
        ("buckets=[]", "buckets"),
        ("format=gguf", "pulsar2"),
        ("precision=fp32", "u16"),
        ("source=./nowhere", "not a hub id"),
    ],
)
def test_bad_options_are_refused_before_any_work(voxkiln, tmp_path, word, cause):
    voxkiln("build", "supertonic", f"out={tmp_path}", "source=stand-in", word).refused(cause)


def test_an_unreachable_hub_says_how_to_give_a_folder(voxkiln, tmp_path, monkeypatch):
    def offline(*_, **__):
        raise ConnectionError("no route")

    monkeypatch.setattr("huggingface_hub.snapshot_download", offline)
    voxkiln("build", "supertonic", f"out={tmp_path}").refused("Supertone/supertonic-3", "source=FOLDER")


def test_extra_voices_join_the_bundle(voxkiln, supertonic_source, tmp_path):
    (tmp_path / "Anna.json").write_bytes((supertonic_source / "voice_styles/M1.json").read_bytes())
    words = (f"source={supertonic_source}/onnx", f"styles={tmp_path}/Anna.json", "format=onnx", "until=export")
    assert voxkiln("build", "supertonic", f"out={tmp_path}/out", *words).code == 0
    voices = json.loads((tmp_path / "out/bundle/manifest.json").read_text())["details"]["voices"]
    assert (voices[0], voices[-1], len(voices)) == ("F1", "Anna", 11)
