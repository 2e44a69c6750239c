"""No checkpoint changes with another, and a damaged one names an intact one."""

import shutil

import pytest

from tests.support.vits import EXPORT_ONLY, QUICK
from voxkiln.runtime.storage import read_json, sha256
from voxkiln.train.importing.from_checkpoint import OWN_KEY, load_checkpoint
from voxkiln.train.loop.checkpoints import Checkpoints


def test_no_two_checkpoints_of_a_run_are_one_file(tiny_voice):
    files = list((tiny_voice.parent / "checkpoints").glob("*.ckpt"))
    assert {"last.ckpt", "best.ckpt", "step-3.ckpt"} <= {file.name for file in files}
    assert len({sha256(file) for file in files}) == 1 and {file.stat().st_nlink for file in files} == {1}


def test_a_checkpoint_keeps_the_names_that_released_ones_store(tiny_voice):
    checkpoints = Checkpoints(tiny_voice.parent / "checkpoints")
    content, clips = load_checkpoint(checkpoints.last), checkpoints.summary().record.fingerprint.clips
    assert clips and content[OWN_KEY]["record"]["roll"]["clips"] == clips
    assert read_json(checkpoints.folder / "last.json")["record"]["roll"]["clips"] == clips
    assert "sound" in {group["role"] for group in content["optimizer_states"][0]["param_groups"]}


def cut_short(content):
    return content[: len(content) // 2]


def with_a_hole(content):
    """In a tensor, where torch notices nothing."""
    return content[: len(content) // 2] + b"\x7f" * 4096 + content[len(content) // 2 + 4096 :]


@pytest.mark.parametrize("damage", [cut_short, with_a_hole])
def test_a_damaged_last_checkpoint_names_an_intact_one(voxkiln, tiny_voice, tiny_corpus, tmp_path, damage):
    folder = shutil.copytree(tiny_voice.parent / "checkpoints", tmp_path / "out" / "checkpoints")
    for name in ("last.ckpt", "step-3.ckpt"):
        (folder / name).write_bytes(damage((folder / name).read_bytes()))
    train = ("build", "voice", f"data={tiny_corpus}", f"out={folder.parent}", *QUICK, "trainer.max_steps=3")
    export = ("build", "vits", f"source={folder / 'last.ckpt'}", f"out={tmp_path / 'again'}", *EXPORT_ONLY)
    for words in (train, export):
        voxkiln(*words).refused("last.ckpt", f"{folder / 'best.ckpt'} is intact")
    shutil.copyfile(folder / "best.ckpt", folder / "last.ckpt")
    assert "already trained for 3 steps" in voxkiln(*train, "until=train").err
