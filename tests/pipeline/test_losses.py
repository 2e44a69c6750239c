"""No command replaces a good result with a worse one, or writes over what it reads."""

import json
import shutil

import onnx
import pytest
import soundfile

from tests.fakes import faulty_build
from tests.support import omnivoice as omnivoice_support
from tests.support.hub import contents
from tests.support.vits import QUICK, UNSCORED, tones, write_corpus


@pytest.fixture(scope="module")
def silent_source(tiny_voice, tmp_path_factory):
    copy = shutil.copytree(tiny_voice, tmp_path_factory.mktemp("silent") / "voice")
    model = onnx.load(copy / "model.onnx")
    (last,) = (tensor for tensor in model.graph.initializer if tensor.name == "dec.conv_post.weight")
    last.CopyFrom(onnx.numpy_helper.from_array(0 * onnx.numpy_helper.to_array(last), last.name))
    onnx.save(model, copy / "model.onnx")
    return copy / "model.onnx"


def test_a_failed_build_leaves_the_good_bundle_and_can_never_be_published(voxkiln, tiny_voice, silent_source, tmp_path):
    out = shutil.copytree(tiny_voice.parent, tmp_path / "out", ignore=shutil.ignore_patterns("checkpoints", ".*"))
    before, words = contents(out), ("build", "vits", f"out={out}", "fast=false", "sherpa_words=0", *UNSCORED)
    outcome = voxkiln(*words, f"source={silent_source}")
    assert outcome.code == 1 and f"bundle: {out / 'failed' / 'bundle'}" in outcome.out
    assert voxkiln(*words, f"source={silent_source}", "until=export").code == 1
    assert before.items() <= contents(out).items()
    assert json.loads((out / "failed" / "report.json").read_text())["verdict"] == "failed"

    alone = shutil.copytree(out / "failed" / "bundle", tmp_path / "alone")
    assert "failed   audible" in voxkiln("verify", alone).out
    assert voxkiln("publish", alone, "ann/voice", "--dry-run").code == 1
    (tmp_path / "link").symlink_to(out / "failed" / "bundle")
    assert "failed in its build" in voxkiln("publish", tmp_path / "link", "ann/voice", "--dry-run").err
    voxkiln("say", alone, "Go on.", "-o", tmp_path / "a.wav").refused("silence")
    assert not (tmp_path / "a.wav").exists()
    voxkiln("eval", out / "failed", f"out={out / 'failed'}", *UNSCORED).refused("holds a build")

    assert voxkiln(*words, f"source={tiny_voice}").code == 0 and not (out / "failed").exists()


@pytest.mark.parametrize("name", ["inner/weights", "manifest.json"])
def test_an_edited_bundle_file_is_set_aside(tmp_path, name):
    faulty_build.build(faulty_build.recipe(tmp_path, "old"))
    (file := tmp_path / "bundle" / name).write_bytes(edited := file.read_bytes() + b" ")
    faulty_build.build(faulty_build.recipe(tmp_path, "new"))
    assert (tmp_path / "edited.1" / name).read_bytes() == edited != file.read_bytes()
    faulty_build.build(faulty_build.recipe(tmp_path, "newer"))
    assert not (tmp_path / "edited.2").exists()


def test_an_output_never_replaces_an_input(voxkiln, tiny_voice, tiny_corpus, tmp_path):
    out = tmp_path / "vits"
    shutil.copytree(tiny_voice, out / "bundle")
    (tmp_path / "link").symlink_to(out)
    corpus = write_corpus(tmp_path / "corpus")
    soundfile.write(corpus / "sample.wav", tones(0), 22050)
    me = omnivoice_support.recording(tmp_path / "me.wav")
    before = contents(tmp_path)

    for source in (out, out / "bundle" / "model.onnx", tmp_path / "link" / "bundle"):
        voxkiln("build", "vits", f"source={source}", "precision=fp16", f"out={out}", *UNSCORED).refused("another out=")
    training = ("trainer.max_steps=1", *QUICK)
    voxkiln("build", "voice", f"data={tiny_corpus}", f"base={out}", f"out={out}", *training).refused("another out=")
    voxkiln("build", "voice", f"data={corpus}", f"out={corpus}", *training).refused("sample.wav", "another out=")
    for place in (out, out / "bundle"):
        voxkiln("eval", out, f"out={place}", *UNSCORED).refused("another out=")
    cloning = ("say", omnivoice_support.bundle(), "Go on.", "ref_text=We fired the kiln", "steps=1", "--voice", me)
    voxkiln(*cloning, "-o", me).refused("would replace")
    assert contents(tmp_path) == before


def test_a_copied_voice_that_the_user_edited_is_set_aside(voxkiln, tiny_voice, tmp_path, monkeypatch):
    monkeypatch.setattr("voxkiln.runtime.engines.vits.catalogue.download", lambda _: (tiny_voice / "model.onnx", ""))
    (tmp_path / "a").mkdir()
    (tmp_path / "a" / "model.onnx.json").write_text("mine")
    assert voxkiln("voices", "a", "-o", tmp_path).code == 0
    assert (tmp_path / "a" / "model.onnx.1.json").read_text() == "mine"
