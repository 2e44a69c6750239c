"""A published voice and a real speaker, judged by a speaker model that is no part of the loss."""

import pytest

from tests.support import build
from tests.support.speaker_models import campplus_file
from tests.support.vits import UNSCORED
from voxkiln.train.loop.checkpoints import Checkpoints


@pytest.mark.real
def test_a_hundred_steps_move_a_man_towards_lj_speech(shared_data, tmp_path):
    keys = (f"data={shared_data / 'ljspeech-mini'}", "language=en-us", "base=en_US-john-medium", "until=train")
    short = ("trainer.max_steps=100", "trainer.batch_size=1", "held_out=4")
    build("voice", tmp_path, *keys, *short, *UNSCORED, f"eval.speaker_model={campplus_file()}")
    record = Checkpoints(tmp_path / "checkpoints").summary().record
    base, recordings = (record.references[name].likeness for name in ("base", "recordings"))
    print(base, record.curve, recordings)
    assert record.curve[-1].measures.likeness > base + 0.15 and recordings > 0.9
    assert record.best.penalties["pitch"] < 0.15
