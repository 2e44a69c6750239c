"""What a GPU needs of a step, as far as a CPU can show it."""

import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from bench import check_gpu
from bench.synchronisation import Synchronised
from tests.support import ROOT, build
from tests.support.vits import QUICK, trained_weights
from voxkiln.train.data.spectra import Spectra
from voxkiln.train.loop import module, stepping
from voxkiln.train.loop.checkpoints import Checkpoints
from voxkiln.train.vits.alignment import monotonic_alignment

SMALL = ("trainer.segment_frames=8", "held_out=0", "until=train", *QUICK)


def host_alignment(scores):
    """The search as the Glow-TTS paper gives it, frame by frame, on one clip's [frames, symbols]."""
    best = np.full((len(scores), scores.shape[1] + 1), -np.inf)
    best[0, 1] = scores[0, 0]
    for frame in range(1, len(scores)):
        best[frame, 1:] = np.maximum(best[frame - 1, 1:], best[frame - 1, :-1]) + scores[frame]
    path = [scores.shape[1] - 1]
    for before in best[-2::-1]:
        path.append(path[-1] - int(before[path[-1]] > before[path[-1] + 1]))
    return path[::-1]


@given(st.lists(st.tuples(st.integers(1, 120), st.integers(0, 300)), min_size=1, max_size=5), st.integers(0, 999))
def test_the_batched_alignment_equals_the_hosts(sizes, seed):
    symbols, spare = torch.tensor(sizes).T
    frames = symbols + spare
    # As far from zero as real log likelihoods are.
    scores = (
        30 * torch.randn(len(sizes), max(frames), max(symbols), generator=torch.Generator().manual_seed(seed)) - 300
    )
    paths = monotonic_alignment(scores, frames, symbols)
    for path, table, length, count in zip(paths, scores.double(), frames, symbols, strict=True):
        assert path[:length].tolist() == host_alignment(table[:length, :count].numpy())
        assert path.max() < count


def test_scores_that_are_not_numbers_give_no_index_out_of_range():
    path = monotonic_alignment(torch.full((2, 9, 4), torch.nan), torch.tensor([9, 5]), torch.tensor([4, 2]))
    assert path.min() == 0 and path.amax(dim=1).tolist() == [3, 1]


def test_a_clips_spectrogram_is_the_same_in_any_batch():
    spectra, audio, counts = Spectra(22050, 256), torch.randn(3, 1, 40 * 256), [40, 39, 8]
    for together, wave, count in zip(spectra.linear(audio, torch.tensor(counts)), audio, counts, strict=True):
        torch.testing.assert_close(together[:, :count], spectra.linear(wave[None, :, : count * 256])[0])


@pytest.fixture
def watched(tiny_corpus, tmp_path, monkeypatch):
    monkeypatch.setenv("VOXKILN_CALLBACKS", check_gpu.WATCHER)
    keys = (f"data={tiny_corpus}", f"callbacks={check_gpu.WATCHER}", "trainer.max_steps=5", "trainer.log_steps=5")
    return lambda *words: build("voice", tmp_path, *keys, *SMALL, *words)


@pytest.mark.parametrize("precision", ["fp32", pytest.param("fp16", marks=pytest.mark.real)])
def test_a_step_makes_no_host_synchronisation(watched, tmp_path, precision):
    watched(f"trainer.precision={precision}")
    assert Checkpoints(tmp_path / "checkpoints").summary().record.steps == 5


@pytest.mark.real
def test_two_processes_share_no_flag_on_the_device(watched, tmp_path, monkeypatch):
    """Marked real for its time. Lightning's own loop would broadcast one before each step, and wait for it."""
    monkeypatch.setenv("VOXKILN_CALLBACKS", watcher := "tests.support.callbacks.ForbidBroadcasts")
    watched("trainer.devices=2", f"callbacks={watcher}")
    assert Checkpoints(tmp_path / "checkpoints").summary().record.steps == 5


@pytest.mark.parametrize(
    "planted",
    [
        lambda loss: loss.item(),
        *(pytest.param(read, marks=pytest.mark.real) for read in (bool, torch.Tensor.tolist, torch.nonzero)),
    ],
)
def test_a_planted_synchronisation_is_found(watched, monkeypatch, planted):
    measure = module.discriminator_loss
    monkeypatch.setattr(module, "discriminator_loss", lambda *maps: (loss := measure(*maps), planted(loss))[0])
    with pytest.raises(Synchronised):
        watched()


def overflowing(monkeypatch, steps):
    whole = module.VitsModule.losses

    def losses(self, batch):
        generator, critic, parts = whole(self, batch)
        factor = torch.inf if self.record.steps in steps else 1
        return generator * factor, critic * factor, {name: part * factor for name, part in parts.items()}

    monkeypatch.setattr(module.VitsModule, "losses", losses)


@pytest.mark.real
def test_under_fp16_an_overflow_skips_its_step(tiny_corpus, tmp_path, monkeypatch):
    overflowing(monkeypatch, {1})
    weights = []
    for steps in (1, 2, 3):
        build("voice", tmp_path, f"data={tiny_corpus}", "trainer.precision=fp16", f"trainer.max_steps={steps}", *SMALL)
        weights.append(torch.cat([tensor.flatten() for tensor in trained_weights(tmp_path).values()]))
    assert weights[0].equal(weights[1]) and not weights[1].equal(weights[2]) and weights[2].isfinite().all()


@pytest.mark.real
def test_under_fp16_endless_overflows_end_the_run(voxkiln, tiny_corpus, tmp_path, monkeypatch):
    overflowing(monkeypatch, range(100))
    monkeypatch.setattr(stepping, "SMALLEST_LOSS_SCALE", stepping.FIRST_LOSS_SCALE / 2)
    outcome = voxkiln("build", "voice", f"out={tmp_path}", f"data={tiny_corpus}", "trainer.precision=fp16", *SMALL)
    assert outcome.code == 1 and "step 2" in outcome.err and "trainer.precision=fp32" in outcome.err


def test_check_gpu_says_that_there_is_none(monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert check_gpu.main([f"out={tmp_path / 'gpu.json'}"]) == 3
    assert "no GPU" in capsys.readouterr().err and not (tmp_path / "gpu.json").exists()


@pytest.mark.acceptance
def test_check_gpu_rehearses_on_the_cpu(tmp_path, monkeypatch):
    # It promises no download: npm is not to be found, the hub is off, and nothing is cached.
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("VOXKILN_CACHE", str(tmp_path / "cache"))
    command = [sys.executable, "-m", "bench.check_gpu", "rehearse=true", f"out={tmp_path / 'gpu.json'}"]
    code = subprocess.run(command, cwd=ROOT).returncode
    result = json.loads((tmp_path / "gpu.json").read_text())
    unpassed = {name: check["status"] for name, check in result["checks"].items() if check["status"] != "passed"}
    assert (code, unpassed) == (0, {"speed of Piper's trainer": "not run"}), result
    assert "rehearsal" in result["device"] and result["checks"]["speed"]["busy_share"] > 0


def test_a_source_filter_step_makes_no_host_synchronisation(watched, tmp_path):
    watched("decoder=source-filter")
    assert Checkpoints(tmp_path / "checkpoints").summary().record.decoder == "source-filter"
