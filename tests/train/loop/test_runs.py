"""Runs that are killed, shared between processes, judged, or given several speakers. Models are tiny."""

import json
import os
import signal
import socket
import subprocess
import sys

import numpy as np
import pytest
import torch
from lightning import Callback

from tests.support import ROOT, build
from tests.support.vits import QUICK, TEXTS, trained_weights, write_corpus
from voxkiln.pipeline.stages.train import PenaltyScorer
from voxkiln.runtime import load
from voxkiln.runtime.errors import CheckFailed, InputError
from voxkiln.train.data.batches import share_of
from voxkiln.train.distributed.parallel import all_equal, average, joined
from voxkiln.train.distributed.ranks import Rank, run_ranks
from voxkiln.train.loop.checkpoints import Checkpoints


class Killer(Callback):
    """Kills the command and each of its processes in the third step, with no chance to save."""

    def on_train_batch_end(self, trainer, *_):
        if trainer.global_step == 3:
            os.killpg(0, signal.SIGKILL)


def record_of(out):
    return Checkpoints(out / "checkpoints").summary().record


@pytest.mark.parametrize(
    "devices", [pytest.param(1, marks=pytest.mark.real), pytest.param(2, marks=pytest.mark.acceptance)]
)
def test_four_steps_equal_two_a_kill_and_two_more(tiny_corpus, tmp_path, devices):
    words = (f"data={tiny_corpus}", "trainer.max_steps=4", "trainer.checkpoint_steps=2", "until=train", *QUICK)
    words += (f"trainer.devices={devices}",)
    command = [sys.executable, "-m", "voxkiln.pipeline.cli", "build", "voice", f"out={tmp_path / 'killed'}", *words]
    environment = os.environ | {"VOXKILN_CALLBACKS": (killer := f"{__name__}.Killer")}
    killed = subprocess.run([*command, f"callbacks={killer}"], cwd=ROOT, env=environment, start_new_session=True)
    assert killed.returncode == -signal.SIGKILL
    assert record_of(tmp_path / "killed").steps == 2
    for name in ("killed", "whole"):
        build("voice", tmp_path / name, *words)
    torch.testing.assert_close(*(trained_weights(tmp_path / name) for name in ("killed", "whole")), rtol=0, atol=0)


@pytest.mark.real
def test_two_processes_train_resume_and_export_once_and_equal_two_machines(voxkiln, tiny_corpus, tmp_path):
    """The two machines are two commands on this one. Marked real for its time: it starts six processes."""
    words = ("build", "voice", f"data={tiny_corpus}", "trainer.max_steps=4", *QUICK)
    shared = (*words, f"out={tmp_path / 'one'}", "trainer.devices=2")
    assert voxkiln(*shared, "trainer.max_steps=2", "until=train").code == 0
    resumed = voxkiln(*shared)
    assert resumed.code == 0 and resumed.err.count("export:") == 1
    assert "verified on cpu" in resumed.out and record_of(tmp_path / "one").steps == 4

    with socket.create_server(("127.0.0.1", 0)) as probe:
        meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(probe.getsockname()[1])}
    threads = os.environ.get("OMP_NUM_THREADS", str(max(1, os.cpu_count() // 2)))
    command = [sys.executable, "-m", "voxkiln.pipeline.cli", *words, f"out={tmp_path / 'two'}", "trainer.nodes=2"]
    machines = [
        subprocess.Popen(
            command, env=os.environ | meeting | {"NODE_RANK": node, "OMP_NUM_THREADS": threads}, stdout=subprocess.PIPE
        )
        for node in "01"
    ]
    printed = [machine.communicate(timeout=300)[0].decode() for machine in machines]
    assert [machine.returncode for machine in machines] == [0, 0]
    assert ["bundle:" in text for text in printed] == [True, False]
    torch.testing.assert_close(*(trained_weights(tmp_path / name) for name in ("one", "two")), rtol=0, atol=0)


def exchange(rank, _):
    with joined(rank, "cpu"):
        gradients = [torch.full((2, 3), float(rank.number)), torch.tensor([10.0 * rank.number])]
        average(gradients)
        if gradients[0].tolist() != [[0.5] * 3] * 2 or gradients[1].item() != 5 or all_equal(rank.number):
            raise CheckFailed(f"process {rank.number} has {gradients}")
    raise InputError("both agree")


@pytest.mark.real
def test_gradients_are_averaged_and_a_process_s_error_reaches_the_user():
    with pytest.raises(InputError, match="both agree"):
        run_ranks(exchange, 1, 2)


def test_processes_share_each_batch_and_none_is_left_idle():
    batches = [[4, 1, 7, 2], [5]]
    shares = [list(share_of(batches, Rank(1, 2, 0, device))) for device in (0, 1)]
    assert shares == [[[4, 7], [5]], [[1, 2], [5]]]


def test_several_machines_need_to_be_told_who_they_are(voxkiln, tiny_corpus, tmp_path, monkeypatch):
    for name in ("NODE_RANK", "SLURM_NODEID", "MASTER_ADDR", "SLURM_JOB_NODELIST"):
        monkeypatch.delenv(name, raising=False)
    words = ("build", "voice", f"out={tmp_path}", f"data={tiny_corpus}", "trainer.nodes=2", *QUICK)
    voxkiln(*words).refused("NODE_RANK")
    monkeypatch.setenv("NODE_RANK", "0")
    voxkiln(*words).refused("MASTER_ADDR")


@pytest.mark.real
def test_the_best_checkpoint_is_exported_and_patience_ends_the_run(voxkiln, tiny_corpus, tmp_path, monkeypatch):
    scripted = iter([3.0, 1.0, 2.0, 1.5])
    monkeypatch.setattr(PenaltyScorer, "penalties", lambda *_: {"scripted": next(scripted)})
    words = ("build", "voice", f"out={tmp_path}", f"data={tiny_corpus}", "until=export", *QUICK)
    words += ("trainer.max_steps=9", "trainer.checkpoint_steps=1", "trainer.patience=2")
    outcome = voxkiln(*words)
    assert "stopping early" in outcome.err and "exporting step 2 of 4" in outcome.err
    manifest = json.loads((tmp_path / "bundle" / "manifest.json").read_text())
    assert (manifest["source"]["name"], manifest["details"]["training"]["steps"]) == ("best.ckpt", 2)
    assert "trainer.patience" in voxkiln(*words, "until=train").err
    assert record_of(tmp_path).steps == 4


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_mixed_precision_stays_close_to_float(tiny_corpus, tmp_path, precision):
    words = (f"data={tiny_corpus}", "trainer.max_steps=1", "trainer.segment_frames=8", "held_out=0", "until=train")
    moments = []
    for name in ("fp32", precision):
        build("voice", tmp_path / name, *words, f"trainer.precision={name}", *QUICK)
        content = torch.load(tmp_path / name / "checkpoints" / "last.ckpt", weights_only=True)
        assert {tensor.dtype for tensor in content["state_dict"].values()} == {torch.float32}
        moments.append(torch.cat([s["exp_avg"].flatten() for s in content["optimizer_states"][1]["state"].values()]))
    assert 0 < (moments[0] - moments[1]).norm() < 0.1 * moments[0].norm()


def two_speaker_corpus(folder, names=("ana", "ben")):
    write_corpus(folder)
    rows = (f"c{number}|{names[number % 2]}|{text}\n" for number, text in enumerate(TEXTS))
    (folder / "metadata.csv").write_text("".join(rows))
    return folder


@pytest.mark.real
def test_two_speakers_from_scratch_at_another_rate(tmp_path):
    corpus = two_speaker_corpus(tmp_path / "corpus", names := ["a/calm", "b/calm"])
    words = (f"data={corpus}", "audio.sample_rate=16000", "trainer.max_steps=1", "eval.voice=all", "until=eval")
    with load(build("voice", tmp_path, *words, *QUICK)) as speaker:
        assert (speaker.voices, speaker.sample_rate) == (names, 16000)
        results = json.loads((tmp_path / "report.json").read_text())["results"]
        assert [result["voice"] for result in results if result["target"]] == names
        assert not np.array_equal(*(speaker.speak("Hi.", voice=name, seed=0).samples for name in speaker.voices))


@pytest.mark.real
def test_two_speakers_start_as_their_one_base_and_then_part(tiny_voice, tmp_path):
    words = (f"data={two_speaker_corpus(tmp_path / 'corpus')}", f"base={tiny_voice}", "trainer.frozen_share=0.9")
    words += ("decoder=hifi-gan",)

    def takes(*more):
        with load(build("voice", tmp_path, *words, "trainer.frozen_steps=1", *more, "until=export", *QUICK)) as speaker:
            return [speaker.speak("Hi.", voice=name, seed=0, loudness="model").samples for name in speaker.voices]

    with load(tiny_voice) as base:
        for take in takes("trainer.max_steps=1"):
            np.testing.assert_allclose(take, base.speak("Hi.", seed=0, loudness="model").samples, atol=1e-5)
    assert not np.array_equal(*takes("trainer.max_steps=2"))
