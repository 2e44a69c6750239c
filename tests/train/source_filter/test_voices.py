"""A tiny source-filter voice, from its base to every back end. Its corpus is synthetic tones."""

import json

import numpy as np
import pytest
import torch

from tests.support import build
from tests.support.vits import QUICK, TEXTS, trained_weights, write_corpus
from voxkiln.runtime import InputError, load
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.verification.checks import failed
from voxkiln.runtime.verification.tolerances import REDUCTION
from voxkiln.runtime.verification.verdict import verify
from voxkiln.train.loop.checkpoints import Checkpoints


@pytest.fixture(scope="module")
def keys(tiny_voice, tiny_corpus):
    return (f"data={tiny_corpus}", f"base={tiny_voice / 'model.onnx'}", *QUICK)


@pytest.fixture(scope="module")
def voice(keys, tmp_path_factory):
    return build(
        "voice", tmp_path_factory.mktemp("filtered"), *keys, "trainer.max_steps=4", "fast=true", "until=export"
    )


def record_in(out):
    return Checkpoints(out / "checkpoints").summary().record


def take(bundle, **settings):
    with load(bundle) as speaker:
        return speaker.speak("A red hen ran off.", seed=0, loudness="model", **settings).samples


def test_a_base_gets_a_new_decoder_and_the_voice_runs_on_the_kernels(voice):
    record = record_in(voice.parent)
    assert (record.decoder, record.frozen_steps) == ("source-filter", 0) and "too few" in record.caveat
    assert Bundle.open(voice).manifest.format_version == 4
    checks = verify(voice, ["cpu", "native"]).checks
    assert not failed(checks)
    assert {check.target for check in checks if check.status == "passed" and check.name == "probe sentence"} == {
        "cpu",
        "native",
    }
    assert "streaming" in {check.name for check in checks if check.status == "passed"}


def test_a_resumed_run_equals_an_unbroken_one(voxkiln, voice, keys, tmp_path):
    words = ("build", "voice", f"out={tmp_path}", *keys, "until=train")
    assert "needs 500" in voxkiln(*words, "trainer.max_steps=2").err
    voxkiln(*words, "decoder=hifi-gan", "trainer.max_steps=4").refused("source-filter", "restart=true")
    assert voxkiln(*words, "trainer.max_steps=4").code == 0
    unbroken, resumed = trained_weights(voice.parent), trained_weights(tmp_path)
    assert all(torch.equal(unbroken[name], resumed[name]) for name in unbroken)


def test_the_time_is_given_before_the_first_step(voxkiln, keys, tmp_path, monkeypatch):
    def first_step(*_):
        raise InputError("The test stops here.")

    monkeypatch.setattr("voxkiln.train.loop.stepping.TrainingModule.seed_the_step", first_step)
    said = voxkiln("build", "voice", f"out={tmp_path}", *keys, "until=train").err
    assert (
        "steps will take about" in said and "build clone" in said and "mode=adapt" in said and "needs 500" not in said
    )


def test_its_onnx_file_is_a_base_with_every_weight(voxkiln, voice, keys, tmp_path):
    words = ("build", "voice", f"out={tmp_path}", *keys, f"base={voice}", "until=train")
    voxkiln(*words, "decoder=hifi-gan").refused("no HiFi-GAN")
    voxkiln(*words, "mode=adapt").refused("source-filter", "mode=train")
    assert voxkiln(*words, "trainer.max_steps=1", "trainer.learning_rate=1e-12").code == 0
    before, after = trained_weights(voice.parent), trained_weights(tmp_path)
    assert record_in(tmp_path).fresh == ["aligner.bias", "aligner.weight"] and record_in(tmp_path).caveat is None
    for name in (name for name in before if "aligner" not in name):
        torch.testing.assert_close(after[name], before[name], msg=name)


@pytest.mark.real
@pytest.mark.parametrize(
    ("words", "target"),
    [
        (("precision=fp16",), "cpu"),
        (("precision=auto",), "cpu"),
        (("format=webgpu", "precision=fp16", "page=false"), "webgpu"),
        (("format=pulsar2", "pulsar2=", "tile_frames=64", "calibration_utterances=4"), "cpu"),
    ],
)
def test_every_back_end_takes_it(voice, tmp_path, words, target):
    bundle = build("vits", tmp_path, f"source={voice}", "until=export", "fast=false", "sherpa_words=0", *words)
    checks = [check for check in verify(bundle, [target]).checks if check.target == target]
    assert checks and {check.status for check in checks} == {"passed"}, checks
    if reduction := Bundle.open(bundle).manifest.details.get(REDUCTION):
        # A tiny voice's pulses hardly drift, so its probes alone would not show that the pitch was rounded.
        exact = {layer["name"].split(".")[0] for layer in reduction["layers"] if "feeds the pitch" in layer["why"]}
        assert "enc_p" in exact and "dec" not in exact
        assert all(layer["stored"] == "fp32" for layer in reduction["layers"] if layer["name"].startswith("enc_p"))


@pytest.mark.real
def test_speakers_are_learnt_added_and_taken_out(keys, tmp_path):
    two = write_corpus(tmp_path / "two", [f"{'ab'[n % 2]}|{text}" for n, text in enumerate(TEXTS)])
    words = (*keys, "trainer.max_steps=2", "until=export")
    both = build("voice", tmp_path / "both", *words, f"data={two}", "metadata.columns=id,speaker,text")
    assert Bundle.open(both).manifest.details["decoder"] == "source-filter"
    assert not np.array_equal(take(both, voice="a"), take(both, voice="b"))

    three = build("voice", tmp_path / "three", *words, f"base={both}", "speaker=c")
    assert list(json.loads((three / "model.onnx.json").read_text())["speaker_id_map"]) == ["a", "b", "c"]
    np.testing.assert_allclose(take(three, voice="b"), take(both, voice="b"), atol=1e-5)

    one = build("voice", tmp_path / "one", *words, f"base={both}", "base_speaker=b", "trainer.learning_rate=1e-12")
    np.testing.assert_allclose(take(one), take(both, voice="b"), atol=1e-3)


def test_speakers_without_recordings_keep_their_decoder(voxkiln, two_speaker_voice, keys, tmp_path):
    words = ("build", "voice", f"out={tmp_path}", *keys, f"base={two_speaker_voice}", "speaker=c", "until=train")
    voxkiln(*words, "decoder=source-filter").refused("lose the speakers")
    assert voxkiln(*words, "trainer.max_steps=1").code == 0 and record_in(tmp_path).decoder == "hifi-gan"
