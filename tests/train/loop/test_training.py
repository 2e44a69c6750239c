import os
import pickle
import signal

import numpy as np
import pytest
import soundfile
import torch

from tests.support import build
from tests.support.vits import QUICK, overfit, tones, write_corpus
from voxkiln.train.loop import module
from voxkiln.train.loop.checkpoints import Checkpoints


@pytest.mark.real
def test_a_tiny_model_overfits_one_clip(tmp_path):
    corpus = write_corpus(tmp_path / "corpus", ["Hi, you."])
    # A swelling murmur, since harmonics take thousands of steps to learn.
    murmur = np.convolve(np.random.default_rng(0).standard_normal(17640), np.hanning(12), "same")
    soundfile.write(corpus / "wavs" / "c0.wav", 0.06 * murmur * (1.2 + np.sin(np.arange(17640) / 1400)), 22050)
    words = ("model=tiny", "trainer.learning_rate=2e-3", "trainer.segment_frames=16")
    before, after = overfit(corpus, tmp_path, 40, *words)
    assert after <= before / 2


def test_the_learning_rate_decays_each_epoch(tmp_path):
    corpus = write_corpus(tmp_path / "corpus", ["Hi.", "Go."])
    build("voice", tmp_path, f"data={corpus}", "trainer.max_steps=2", "trainer.lr_decay=0.5", "until=train", *QUICK)
    for optimizer in torch.load(tmp_path / "checkpoints" / "last.ckpt", weights_only=True)["optimizer_states"]:
        assert optimizer["param_groups"][0]["lr"] == pytest.approx(1e-4)


def test_a_time_limit_stops_the_run(tiny_corpus, tmp_path):
    build("voice", tmp_path, f"data={tiny_corpus}", "trainer.max_time=0.001s", "until=train", *QUICK)
    assert Checkpoints(tmp_path / "checkpoints").summary().record.steps == 1


def test_sigterm_saves_the_step_in_hand(voxkiln, tiny_corpus, tmp_path, monkeypatch):
    measure = module.discriminator_loss
    monkeypatch.setattr(module, "discriminator_loss", lambda *x: os.kill(os.getpid(), signal.SIGTERM) or measure(*x))
    assert voxkiln("build", "voice", f"out={tmp_path}", f"data={tiny_corpus}", *QUICK).code == 130
    assert Checkpoints(tmp_path / "checkpoints").summary().record.steps == 1


def test_a_diverged_run_stops_and_saves_nothing(voxkiln, tiny_corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(module, "discriminator_loss", lambda _, generated: generated[0][-1].mean() * torch.nan)
    outcome = voxkiln("build", "voice", f"out={tmp_path}", f"data={tiny_corpus}", *QUICK)
    assert outcome.code == 1 and "trainer.learning_rate" in outcome.err
    assert not (tmp_path / "checkpoints" / "last.ckpt").exists()


def test_a_checkpoint_cannot_run_code(voxkiln, tiny_voice, tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    torch.save({"state_dict": {}, "hyper_parameters": Trap()}, tmp_path / "trap.ckpt")
    (tmp_path / "plain.ckpt").write_bytes(pickle.dumps(Trap()))
    voxkiln("build", "vits", f"source={tmp_path / 'trap.ckpt'}", f"out={tmp_path}").refused("trap.ckpt", "mkdir")
    voxkiln("build", "vits", f"source={tmp_path / 'plain.ckpt'}", f"out={tmp_path}").refused("plain.ckpt")
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize(
    ("tensor", "expected"), [(None, "lacks"), (torch.zeros(3), "[3]"), (torch.full((64,), torch.nan), "not finite")]
)
def test_a_bad_tensor_is_refused_by_name(voxkiln, tiny_voice, tmp_path, tensor, expected):
    content = torch.load(tiny_voice.parent / "checkpoints" / "last.ckpt", weights_only=True)
    del content["state_dict"]["model_g.dec.conv_pre.bias"]
    if tensor is not None:
        content["state_dict"]["model_g.dec.conv_pre.bias"] = tensor
    torch.save(content, tmp_path / "bad.ckpt")
    voxkiln("build", "vits", f"source={tmp_path / 'bad.ckpt'}", f"out={tmp_path}").refused(
        "dec.conv_pre.bias", expected
    )


def test_a_clip_shorter_than_the_training_segment_is_trained_on(tmp_path):
    corpus = write_corpus(tmp_path / "corpus", ["Oh."])
    soundfile.write(corpus / "wavs" / "c0.wav", tones(0, 0.2), 22050)
    words = ("audio.min_seconds=0.1", "trainer.batch_size=1", "trainer.max_steps=1", "until=train")
    build("voice", tmp_path, f"data={corpus}", *words, *QUICK)
    assert Checkpoints(tmp_path / "checkpoints").summary().record.steps == 1
