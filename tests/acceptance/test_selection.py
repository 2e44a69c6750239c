"""A good voice outlives a bad run, on real recordings and with no recogniser."""

import pytest

from tests.support import build
from tests.train.loop.test_selection import assert_the_clean_voice_ranks_first
from voxkiln.runtime.storage import sha256

pytestmark = pytest.mark.acceptance


@pytest.mark.parametrize("name", ["en_US-kristin-medium", "en_US-john-medium", "en_US-ljspeech-medium"])
def test_every_fault_ranks_below_a_clean_voice_of_any_speaker(shared_data, tmp_path, name):
    bundle = build("vits", tmp_path, f"source={name}", "fast=false", "until=export")
    assert_the_clean_voice_ranks_first(bundle, shared_data / "ljspeech-mini", None, clips=12)


def test_after_a_diverging_resume_the_exported_voice_is_the_good_one(voxkiln, shared_data, tmp_path):
    words = ("build", "voice", f"out={tmp_path}", f"data={shared_data / 'ljspeech-mini'}", "language=en-us")
    words += ("base=en_US-kristin-medium", "eval.whisper=null", "trainer.checkpoint_steps=4", "until=export")
    assert voxkiln(*words, "trainer.max_steps=4").code == 0
    good = sha256(tmp_path / "bundle" / "model.onnx")
    outcome = voxkiln(*words, "trainer.max_steps=16", "trainer.learning_rate=0.01")
    assert outcome.code == 0 and "collapsed" in outcome.err and "step-4.ckpt" in outcome.err
    assert sha256(tmp_path / "bundle" / "model.onnx") == good
