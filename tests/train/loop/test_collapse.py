"""A run that goes wrong stops, and costs only the steps since it did."""

import json

import pytest
import torch

from tests.support import build
from tests.support.vits import QUICK, trained_weights
from voxkiln.train.loop.checkpoints import Checkpoints
from voxkiln.train.loop.module import VitsModule
from voxkiln.train.loop.record import Health, TrainingRecord


@pytest.fixture
def train(voxkiln, tiny_corpus, tmp_path):
    keys = (f"data={tiny_corpus}", f"out={tmp_path}", "trainer.checkpoint_steps=1", "trainer.segment_frames=8")
    return lambda steps, *words: voxkiln(
        "build", "voice", *keys, f"trainer.max_steps={steps}", "until=train", *QUICK, *words
    )


def kept(out):
    return sorted(path.name for path in (out / "checkpoints").glob("*.ckpt"))


@pytest.mark.parametrize("held_out", [pytest.param(0, marks=pytest.mark.real), 1])
def test_a_rate_that_ruins_the_voice_replaces_nothing(train, tmp_path, held_out):
    train(1, f"held_out={held_out}")
    good = trained_weights(tmp_path)
    outcome = train(9, f"held_out={held_out}", "trainer.learning_rate=1", "until=export")
    assert outcome.code == 0 and "collapsed at step 2" in outcome.err
    assert str(tmp_path / "checkpoints" / "step-1.ckpt") in outcome.err
    torch.testing.assert_close(trained_weights(tmp_path), good, rtol=0, atol=0)
    assert json.loads((tmp_path / "bundle" / "manifest.json").read_text())["details"]["training"]["steps"] == 1


@pytest.mark.real
def test_a_gradual_collapse_goes_back_to_where_it_began(train, tmp_path, monkeypatch):
    mel = [1.0, 1.0, 1.05, 1.3, 1.5, 1.7, 1.9, 2.2]
    with monkeypatch.context() as patch:
        scripted = lambda self, *_: {"total": 0, "mel": mel[self.record.steps], "kl": 0, "duration": 0}  # noqa: E731
        patch.setattr(VitsModule, "held_out_losses", scripted)
        outcome = train(9, "held_out=0", "trainer.keep_checkpoints=2")
    assert "collapsed at step 7" in outcome.err and "step-2.ckpt" in outcome.err
    assert kept(tmp_path) == ["last.ckpt", "step-2.ckpt", "step-5.ckpt", "step-6.ckpt"]
    assert "resuming at step 2" in train(3, "held_out=0", "trainer.collapse_factor=null").err
    assert train(1, "held_out=0", "restart=true").code == 0 and kept(tmp_path) == ["last.ckpt", "step-1.ckpt"]
    assert (tmp_path / "checkpoints" / "earlier-1" / "step-3.ckpt").exists()


def test_a_slow_drift_is_no_collapse():
    record = TrainingRecord(identity="", base=None, synthetic=None, clips=1, corpus_seconds=1)
    for step in range(30):
        record.note_health(Health(step=step, loss=30 * 1.05**step))
    assert record.healthy.step == 29


def test_the_time_left_is_by_the_nearer_limit():
    record = TrainingRecord(identity="", base=None, synthetic=None, clips=1, corpus_seconds=1, steps=10, seconds=50)
    assert [record.seconds_left(*limits, 2) for limits in ((40, None), (40, 70), (None, 40))] == [60, 20, 0]


@pytest.mark.parametrize(
    "key",
    [
        "trainer.learning_rate=1e6",
        f"trainer.seed={2**64}",
        "trainer.batch_size=99999999999",
        "trainer.segment_frames=1000000000",
        "model.hidden_channels=1000000000",
        "model.text_layers=1000000",
        "model.symbols=99999999999",
        "model.resblock_kernels=[3,5,99999999]",
    ],
)
def test_an_absurd_value_is_refused_by_its_key(train, key):
    train(1, key).refused(key.partition("=")[0])


def test_a_model_that_no_machine_could_train_is_refused(train):
    train(1, "model.hidden_channels=16384", "model.posterior_layers=256").refused("parameters", "model=medium")
    train(1, "model.upsample_strides=[64,64]", "model.upsample_kernels=[64,64]").refused("upsample_strides")


@pytest.mark.real
def test_the_largest_seed_trains(tiny_corpus, tmp_path):
    keys = (f"data={tiny_corpus}", f"trainer.seed={2**64 - 1}", "trainer.max_steps=2", "until=train")
    build("voice", tmp_path, *keys, *QUICK)
    assert Checkpoints(tmp_path / "checkpoints").summary().record.steps == 2
