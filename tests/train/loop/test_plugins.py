"""Lightning's loggers and callbacks, and the user's own."""

import csv
import sys

import numpy as np
import pytest
import soundfile
from lightning import Callback
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tests.support.vits import QUICK
from voxkiln.train.loop import supervisor
from voxkiln.train.loop.checkpoints import Checkpoints

LIGHTNING = "lightning.pytorch"


class Diary(Callback):
    made = None

    def __init__(self, name: str, every=1, token=None):
        self.arguments, self.steps, self.validations = (name, every), [], []
        Diary.made = self

    def on_train_batch_end(self, trainer, *_):
        assert trainer.callback_metrics["train/mel"] > 0
        self.steps.append(trainer.global_step)

    def on_validation_end(self, trainer, _):
        self.validations.append(float(trainer.callback_metrics["held_out/total"]))

    def state_dict(self):
        return {"steps": self.steps}

    def load_state_dict(self, state):
        self.steps = state["steps"]


class Hoarder(Callback):
    def state_dict(self):
        return {"array": np.zeros(3)}


@pytest.fixture
def train(voxkiln, tiny_corpus, tmp_path):
    keys = (f"data={tiny_corpus}", f"out={tmp_path / 'out'}", "trainer.segment_frames=8", "until=train", *QUICK)
    return lambda steps, *words: voxkiln("build", "voice", *keys, f"trainer.max_steps={steps}", *words)


@pytest.mark.real
def test_a_run_with_tensorboard_and_a_users_callback(train, tmp_path, monkeypatch):
    monkeypatch.setenv("VOXKILN_CALLBACKS", f"{__name__}.Diary,{__name__}.Hoarder")
    monkeypatch.setattr(supervisor, "SECONDS_BETWEEN_LOG_LINES", 0)
    (tmp_path / "mine.yaml").write_text(
        f"callbacks:\n  diary:\n    _target_: {__name__}.Diary\n    name: 007\n    token: hunter2\n"
        f"  hoarder: {{_target_: {__name__}.Hoarder}}\n"
    )
    words = (f"experiment={tmp_path / 'mine.yaml'}", "callbacks.diary.every=1e-3")
    first = train(2, *words)
    assert first.code == 0 and "state of Hoarder is not saved" in first.err and " s left)" in first.err
    assert train(3, *words, "until=export").code == 0
    assert (Diary.made.arguments, Diary.made.steps, len(Diary.made.validations)) == (("007", 0.001), [1, 2, 3], 1)
    assert "hunter2" not in (tmp_path / "out" / "bundle" / "manifest.json").read_text()

    folder = tmp_path / "out" / "checkpoints"
    events = EventAccumulator(str(folder / "tensorboard"), {"audio": 0}).Reload()
    assert [event.step for event in events.Scalars("train/mel")] == [1, 2, 3]
    assert [event.step for event in events.Audio(events.Tags()["audio"][0])] == [0, 2, 3]
    assert {tag.partition("/")[0] for tag in events.Tags()["images"]} == {"spectrogram", "alignment"}
    samples = folder / "samples" / "step-3"
    assert soundfile.info(samples / "1.wav").frames == 256 * Image.open(samples / "1-alignment.png").width


@pytest.mark.real
def test_csv_keeps_the_rows_from_before_a_resume(train, tmp_path):
    assert [train(steps, "logger=csv").code for steps in (1, 2)] == [0, 0]
    folder = tmp_path / "out" / "checkpoints"
    rows = [
        row for file in sorted(folder.glob("csv/*/metrics.csv")) for row in csv.DictReader(file.read_text().split())
    ]
    assert [row["step"] for row in rows if row["train/mel"]] == ["1", "2"] and not (folder / "tensorboard").exists()


@pytest.mark.real
@pytest.mark.parametrize("devices", [1, 2])
def test_lightnings_own_classes_work_by_target(train, tmp_path, monkeypatch, devices):
    given = {
        "logger": ("loggers.CSVLogger", f"save_dir={tmp_path / 'logs'}"),
        "callbacks.stop": ("callbacks.EarlyStopping", "monitor=held_out/total", "min_delta=1e9", "patience=1"),
        "callbacks.save": ("callbacks.ModelCheckpoint", f"dirpath={tmp_path / 'theirs'}", "monitor=penalty/total"),
        "callbacks.rate": ("callbacks.LearningRateMonitor", "logging_interval=step"),
        "callbacks.bar": ("callbacks.TQDMProgressBar",),
    }
    words = []
    for key, (target, *arguments) in given.items():
        words += [f"{key}._target_={LIGHTNING}.{target}", *(f"{key}.{argument}" for argument in arguments)]
    for variable in ("VOXKILN_LOGGERS", "VOXKILN_CALLBACKS"):
        monkeypatch.setenv(variable, ",".join(f"{LIGHTNING}.{target}" for target, *_ in given.values()))
    assert train(9, "trainer.checkpoint_steps=1", f"trainer.devices={devices}", *words).code == 0
    assert Checkpoints(tmp_path / "out" / "checkpoints").summary().record.steps == 2
    assert len(list((tmp_path / "theirs").glob("*.ckpt"))) == 1
    assert "lr-AdamW" in next((tmp_path / "logs").rglob("metrics.csv")).read_text()


@pytest.mark.parametrize(("key", "variable"), [("logger", "VOXKILN_LOGGERS"), ("callbacks.a", "VOXKILN_CALLBACKS")])
def test_a_class_is_not_imported_unasked(train, tmp_path, monkeypatch, key, variable):
    (tmp_path / "stranger.py").write_text("class Trap: pass\n")
    monkeypatch.syspath_prepend(tmp_path)
    train(1, f"{key}._target_=stranger.Trap").refused(f"{variable}=stranger.Trap")
    assert "stranger" not in sys.modules and not (tmp_path / "out").exists()


def test_mistakes_name_their_cure(train, monkeypatch):
    train(1, "logger=wandb").refused("tensorboard, csv", "_target_")
    train(1, "callbacks.stop.patience=3").refused("callbacks", "_target_")
    monkeypatch.setenv("VOXKILN_CALLBACKS", f"os.system,{__name__}.Diary")
    train(1, "callbacks=os.system").refused("os.system", "Callback")
    train(1, f"callbacks.a._target_={__name__}.Diary", "callbacks.a.nmae=x").refused("Diary", "nmae")
