"""The files in tests/formats/, which earlier releases wrote."""

import tarfile

import pytest

from tests.support import ROOT


@pytest.fixture
def stored(tmp_path):
    def unpack(name):
        with tarfile.open(ROOT / "tests" / "formats" / f"{name}.tar.xz") as archive:
            archive.extractall(tmp_path / name, filter="data")
        return tmp_path / name

    return unpack


def stored_run(stored, folder):
    """The `out=` of a run of the second release: two rounds, two speakers, a lexicon and a pace of 1.25."""
    (out := folder / "out").mkdir()
    stored("bundle-3").rename(out / "bundle")
    stored("checkpoint-1-rounds").rename(out / "checkpoints")
    return out
