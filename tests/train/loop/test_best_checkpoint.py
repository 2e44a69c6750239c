"""The best checkpoint gives way only to a better one, and no step is lost to a judge."""

import pytest

from tests.support.vits import QUICK
from voxkiln.pipeline.stages.train import PenaltyScorer
from voxkiln.runtime import InputError
from voxkiln.train.data.prepared import Clip, Prepared
from voxkiln.train.loop.checkpoints import Checkpoints
from voxkiln.train.loop.record import Measures


@pytest.fixture
def train(voxkiln, tiny_corpus, tmp_path, monkeypatch):
    def run(steps, penalties, *words):
        """`penalties` are what a fake judge gives, in turn."""
        scripted = iter(penalties)

        def judged(*_):
            if isinstance(penalty := next(scripted), Exception):
                raise penalty
            return {"scripted": penalty}

        monkeypatch.setattr(PenaltyScorer, "penalties", judged)
        keys = (f"data={tiny_corpus}", f"out={tmp_path}", f"trainer.max_steps={steps}", "trainer.checkpoint_steps=1")
        return voxkiln("build", "voice", *keys, "until=train", *QUICK, *words)

    return run


def step_of(file):
    return Checkpoints(file.parent).summary(file).record.steps


def test_each_start_scores_the_stored_best_again(train, tmp_path):
    train(1, [1.0])
    # The measure has changed, and nothing says so.
    assert train(2, [5.0, 6.0]).code == 0 and step_of(tmp_path / "checkpoints" / "best.ckpt") == 1
    assert train(3, [9.0, 8.0]).code == 0 and step_of(tmp_path / "checkpoints" / "best.ckpt") == 3


@pytest.mark.real
@pytest.mark.parametrize(("restart", "kept"), [("false", "best.ckpt"), ("true", "earlier-1/best.ckpt")])
def test_the_best_outlives_the_loss_of_the_last(train, tmp_path, restart, kept):
    train(2, [2.0, 1.0])
    best = (tmp_path / "checkpoints" / "best.ckpt").read_bytes()
    (tmp_path / "checkpoints" / "last.ckpt").unlink()
    assert train(3, [3.0, 4.0, 4.0], f"restart={restart}").code == 0
    assert (tmp_path / "checkpoints" / kept).read_bytes() == best


def test_a_checkpoint_is_saved_before_it_is_judged_and_judged_on_resuming(train, tmp_path):
    train(2, [2.0, InputError("The scorer broke.")]).refused("scorer broke")
    assert step_of(tmp_path / "checkpoints" / "last.ckpt") == 2
    assert "already trained" in train(2, [2.0, 1.0]).err and step_of(tmp_path / "checkpoints" / "best.ckpt") == 2


def test_a_whisper_that_cannot_be_had_costs_no_step(voxkiln, tiny_corpus, tmp_path, monkeypatch):
    def offline(*_, **__):
        raise ConnectionError("no network")

    monkeypatch.setattr("huggingface_hub.snapshot_download", offline)
    words = (
        f"data={tiny_corpus}",
        f"out={tmp_path}",
        "trainer.max_steps=1",
        "until=train",
        *QUICK,
        "eval.whisper=base",
    )
    outcome = voxkiln("build", "voice", *words)
    outcome.refused("eval.whisper=")
    assert "starting on" not in outcome.err


def test_the_measures_choose_the_best_and_are_shown_beside_the_recordings(train, tmp_path, monkeypatch):
    # A fake judge's verdicts on the recordings and on two checkpoints. The second is more alike, and far less natural.
    verdicts = iter([(0.98, 4.3, 0.01), (0.7, 3.9, 0.02), (0.8, 1.7, 0.02)])
    measured = (Measures(**dict(zip(Measures.model_fields, each, strict=True))) for each in verdicts)
    monkeypatch.setattr(PenaltyScorer, "measures", lambda *_: next(measured))
    said = train(2, [1.0, 1.0]).err
    line = "likeness 80% (recordings 98%), naturalness 1.70 (recordings 4.30), word errors 2.0% (recordings 1.0%)"
    assert line in said
    assert said.count("the best so far") == 1 and step_of(tmp_path / "checkpoints" / "best.ckpt") == 1


def test_the_clips_that_choose_a_checkpoint_do_not_score_it(tmp_path):
    clips = [
        Clip(id=f"{speaker}{n}", text="", symbols="", audio="", samples=1, held_out=n < held, speaker=speaker)
        for speaker, held in (("ann", 5), ("bo", 2), ("cy", 1))
        for n in range(8)
    ]
    data = Prepared(folder=tmp_path, sample_rate=1, language="", phonemizer="", phonemizer_language="", clips=clips)
    choosing, scoring = ({clip.id for clip in half} for half in (data.for_validation, data.for_the_final_scores))
    assert (len(choosing), len(scoring)) == (4, 5) and choosing & scoring == {"cy0"}
