"""`source=` and `revision=` mean the same for every family that is a hub repository."""

import pytest

from voxkiln.runtime import InputError, hub

pytestmark = pytest.mark.parametrize("family", ["kokoro", "omnivoice", "supertonic"])


def test_a_revision_goes_with_the_name_or_in_its_own_key(voxkiln, family, tmp_path, monkeypatch):
    def refuse(repo, _, *, revision, cure):
        raise InputError(f"asked for {repo} at {revision}")

    monkeypatch.setattr(hub, "download", refuse)
    monkeypatch.setattr(hub, "download_matching", refuse)
    words = ("build", family, f"out={tmp_path}", "until=fetch", "source=ann/model@v1")
    voxkiln(*words).refused("ann/model at v1")
    voxkiln(*words, "revision=v2").refused("ann/model at v2")


def test_a_path_takes_no_revision_and_a_mistyped_one_is_not_downloaded(voxkiln, family, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "models").mkdir()
    voxkiln("build", family, "source=models", "revision=v1").refused("revision=")
    voxkiln("build", family, "source=models/typo", "until=fetch").refused(
        "models/typo does not exist", "The folder models"
    )
