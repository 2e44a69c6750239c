"""`voxkiln build voice` and `build vits`, end to end on a tiny model."""

import json
import shutil

import numpy as np
import onnx
import pytest
import soundfile
import torch

from tests.support import build
from tests.support.vits import QUICK, UNSCORED, tones, trained_weights, write_corpus
from voxkiln.runtime.storage import files_under
from voxkiln.train.vits.generator import TRAINING_ONLY


def weights_in(bundle):
    return {t.name: onnx.numpy_helper.to_array(t) for t in onnx.load(bundle / "model.onnx").graph.initializer}


def test_out_holds_the_bundle_a_sample_and_the_report(tiny_voice):
    out = tiny_voice.parent
    report = json.loads((out / "report.json").read_text())
    assert report["verdict"] == "verified on cpu"
    assert report["results"][0]["wer"] is None
    assert {"name", "language", "wer", "cer", "utmos"} <= report["results"][0].keys()
    assert "only test the machinery" in (out / "report.html").read_text()
    assert (out / "sample.wav").stat().st_size > 1000


def test_the_manifest_names_no_place_on_this_machine(tiny_voice, tmp_path_factory):
    text = (tiny_voice / "manifest.json").read_text()
    assert str(tmp_path_factory.getbasetemp()) not in text
    manifest = json.loads(text)
    assert manifest["recipe"]["stages"]["train"]["trainer"]["max_steps"] == 3
    assert manifest["versions"]["torch"] == torch.__version__
    assert manifest["files"].keys() == files_under(tiny_voice).keys() - {"manifest.json"}


def test_the_exported_weights_are_the_trained_ones(tiny_voice):
    trained, exported = trained_weights(tiny_voice.parent), weights_in(tiny_voice)
    names = {name.removeprefix("model_g.") for name in trained if name.startswith("model_g.")}
    # The graph holds the exponential of that one.
    for name in {name for name in names if not name.startswith(TRAINING_ONLY)} - {"dp.flows.0.logs"}:
        np.testing.assert_array_equal(exported[name], trained[f"model_g.{name}"], name)


def test_a_second_build_does_no_work(voxkiln, tiny_voice, tiny_corpus):
    again = voxkiln("build", "voice", f"out={tiny_voice.parent}", f"data={tiny_corpus}", "trainer.max_steps=3", *QUICK)
    assert again.code == 0
    assert "already trained" in again.err
    for stage in ("prepare", "export", "eval", "verify"):
        assert f"{stage}: unchanged" in again.err


def test_other_data_needs_a_restart_which_keeps_the_old_run(voxkiln, tiny_voice, tmp_path):
    shutil.copytree(tiny_voice.parent / "checkpoints", tmp_path / "checkpoints")
    corpus = write_corpus(tmp_path / "corpus", ["One more.", "And this."])
    for number in (0, 1):
        soundfile.write(corpus / "wavs" / f"c{number}.wav", tones(50 + number), 22050)
    words = ("build", "voice", f"out={tmp_path}", f"data={corpus}", "trainer.max_steps=1", "until=train", *QUICK)
    voxkiln(*words).refused("other data", "restart=true")
    assert voxkiln(*words, "restart=true").code == 0
    assert (tmp_path / "checkpoints" / "earlier-1" / "last.ckpt").is_file()


@pytest.mark.real
def test_the_hifi_gan_of_an_onnx_base_stays_frozen_and_then_trains(tiny_voice, tiny_corpus, tmp_path):
    words = (f"data={tiny_corpus}", f"base={tiny_voice / 'model.onnx'}", "trainer.frozen_share=0.9", "until=train")
    words += ("decoder=hifi-gan",)
    base = {f"model_g.{name}": torch.tensor(array) for name, array in weights_in(tiny_voice).items()}

    def moved_parts():
        trained = trained_weights(tmp_path)
        moved = [
            name for name in base.keys() & trained.keys() if not torch.allclose(base[name], trained[name], 0, 2e-7)
        ]
        return {name.split(".")[1] for name in moved}

    build("voice", tmp_path, *words, "trainer.max_steps=2", *QUICK)
    assert moved_parts() == set()
    build(
        "voice", tmp_path, *words, "trainer.max_steps=4", "trainer.frozen_steps=2", "trainer.learning_rate=1e-3", *QUICK
    )
    assert moved_parts() == {"enc_p", "dp", "flow", "dec"}
    record = json.loads((tmp_path / "checkpoints" / "last.json").read_text())["record"]
    assert (record["steps"], record["frozen_steps"]) == (4, 2)
    assert [entry["when"] for entry in record["held_out"]] == ["at the start", "when unfrozen", "latest"]
    assert "do not change the speaker" in record["caveat"]
    # A raised limit owes the missing parts more time alone.
    build("voice", tmp_path, *words, "trainer.max_steps=5", *QUICK)
    assert json.loads((tmp_path / "checkpoints" / "last.json").read_text())["record"]["frozen_steps"] == 3


@pytest.mark.real
def test_a_checkpoint_base_needs_no_frozen_phase_and_learns_new_symbols(tiny_voice, tmp_path):
    corpus = write_corpus(tmp_path / "corpus", ["Measure.", "Think."])
    base = f"base={tiny_voice.parent / 'checkpoints' / 'last.ckpt'}"
    bundle = build("voice", tmp_path, f"data={corpus}", base, "decoder=hifi-gan", "trainer.max_steps=1", *QUICK)
    before, after = (json.loads((b / "model.onnx.json").read_text())["phoneme_id_map"] for b in (tiny_voice, bundle))
    assert before.items() < after.items() and "ʒ" in after
    assert json.loads((bundle / "manifest.json").read_text())["details"]["training"]["frozen_steps"] == 0


@pytest.mark.real
def test_a_checkpoint_exports_to_the_same_bytes_and_its_onnx_comes_back(tiny_voice, tmp_path):
    checkpoint = tiny_voice.parent / "checkpoints" / "last.ckpt"
    again = build("vits", tmp_path / "a", f"source={checkpoint}", "until=export", "sherpa_words=50", "fast=false")
    assert (again / "model.onnx").read_bytes() == (tiny_voice / "model.onnx").read_bytes()
    report = json.loads((tmp_path / "a" / "report.json").read_text())
    assert report["verdict"] == "not run on its target"
    imported = build("vits", tmp_path / "b", f"source={again}", "until=export", "sherpa_words=50")
    np.testing.assert_array_equal(weights_in(imported)["dec.ups.0.weight"], weights_in(again)["dec.ups.0.weight"])


@pytest.mark.parametrize("name", ["bundle/model.onnx", "checkpoints/last.ckpt"])
def test_a_truncated_model_leaves_no_bundle(voxkiln, tiny_voice, tmp_path, name):
    whole = tiny_voice.parent / name
    cut = tmp_path / f"cut{whole.suffix}"
    cut.write_bytes(whole.read_bytes()[: whole.stat().st_size // 2])
    json_key = f"voice_json={tiny_voice / 'model.onnx.json'}"
    voxkiln("build", "vits", f"source={cut}", json_key, f"out={tmp_path / 'out'}").refused(cut, "truncated")
    assert not (tmp_path / "out" / "bundle").exists()


def test_a_failed_download_says_what_to_do(voxkiln, tmp_path, monkeypatch):
    def fake_refusal(*_, **__):
        raise ConnectionError("connection reset")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", fake_refusal)
    voxkiln("build", "vits", f"out={tmp_path}").refused("en_US-ljspeech-medium", "connection reset", ".onnx file")


def test_a_users_file_in_the_bundle_folder_is_never_deleted(voxkiln, tiny_voice, tmp_path):
    shutil.copytree(tiny_voice, tmp_path / "bundle")
    (tmp_path / "bundle" / "notes.txt").write_text("mine")
    voxkiln("build", "vits", f"source={tiny_voice}", f"out={tmp_path}").refused("notes.txt")
    assert (tmp_path / "bundle" / "notes.txt").read_text() == "mine"


def test_a_required_target_that_is_absent_exits_3(voxkiln, tiny_voice, tmp_path, monkeypatch):
    monkeypatch.setattr("onnxruntime.get_available_providers", lambda: ["CPUExecutionProvider"])
    words = (f"source={tiny_voice}", f"out={tmp_path}", "fast=false", "sherpa_words=0", *UNSCORED)
    outcome = voxkiln("build", "vits", *words, "require=[cuda]")
    assert outcome.code == 3 and "onnxruntime-gpu" in outcome.err
