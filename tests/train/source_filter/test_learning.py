"""A published voice and a real speaker, judged by a speaker model that is no part of the loss."""

import gzip
import shutil

import pytest

from tests.support import build
from tests.support.asterisk import installed
from tests.support.speaker_models import campplus_file
from tests.support.vits import UNSCORED
from voxkiln.train.loop.checkpoints import Checkpoints


def short_prompts(folder, count):
    sounds, listing = installed("en")
    rows = (line.partition(": ")[::2] for line in gzip.decompress(listing.read_bytes()).decode().splitlines())
    fit = [(name, text) for name, text in rows if 30 < len(text) < 50 and not set("/;[(<") & set(name + text)]
    fit = [(name, text) for name, text in fit if (sounds / f"{name}.g722").exists()][:count]
    folder.mkdir()
    for name, _ in fit:
        shutil.copy(sounds / f"{name}.g722", folder)
    (folder / "metadata.csv").write_text("".join(f"{name}|{text}\n" for name, text in fit), "utf-8")
    return folder


@pytest.mark.real
def test_two_hundred_steps_move_a_voice_towards_its_speaker(tmp_path):
    keys = (f"data={short_prompts(tmp_path / 'corpus', 70)}", "language=en-us", "base=en_US-ljspeech-medium")
    short = ("trainer.max_steps=200", "trainer.batch_size=2", "held_out=8", "until=train")
    build("voice", tmp_path, *keys, *short, *UNSCORED, f"eval.speaker_model={campplus_file()}")
    record = Checkpoints(tmp_path / "checkpoints").summary().record
    base, recordings = (record.references[name].likeness for name in ("base", "recordings"))
    print(base, record.curve, recordings)
    assert record.curve[-1].measures.likeness > base + 0.15 and recordings > 0.9
    assert record.best.penalties["pitch"] < 0.15
