"""Publishing, and hub ids in place of folders, through the real client and a mock hub."""

import json
import shutil

import pytest

from tests import omnivoice_support
from tests.hub_support import contents
from tests.support import damaged_copy
from voxkiln.runtime import hub
from voxkiln.runtime.bundle import Bundle


def test_a_published_bundle_comes_back_whole_and_then_works_offline(mock_hub, tiny_voice, tmp_path):
    out = shutil.copytree(tiny_voice.parent, tmp_path / "out")
    (out / "bundle" / "notes.txt").write_text("not in the manifest")
    published = mock_hub.run("publish", out, "ann/voice", "--private")
    commit, files = mock_hub.at("ann/voice")
    assert published.code == 0 and f"ann/voice@{commit}" in published.out, published.err
    assert files == contents(tiny_voice) | {"README.md": (out / "model-card.md").read_bytes()}
    assert b"Verdict: verified on cpu" in files["README.md"] and b"Terms for the voice" in files["README.md"]
    assert mock_hub.blobs and mock_hub.private == {"ann/voice"} and len(mock_hub.repos["ann/voice"]) == 1

    assert "verified on cpu" in mock_hub.run("verify", "ann/voice").out
    mock_hub.requests.clear()
    assert mock_hub.run("say", "ann/voice", "Go on.", "-o", tmp_path / "a.wav", HF_HUB_OFFLINE="1").code == 0
    assert mock_hub.requests == []


def test_a_revision_is_kept_to_and_weights_in_side_files_load(mock_hub):
    first = mock_hub.commit("ann/omni", contents(omnivoice_support.bundle()))
    mock_hub.commit("ann/omni", {"manifest.json": b"{}"})
    outcome = mock_hub.run("verify", f"ann/omni@{first}", "--target", "cpu")
    assert outcome.code == 0, outcome.out + outcome.err


def test_a_published_voice_is_a_source_at_its_revision(mock_hub, tiny_voice, tmp_path):
    first = mock_hub.commit("ann/voice", contents(tiny_voice))
    mock_hub.commit("ann/voice", {"manifest.json": b"{}"})
    outcome = mock_hub.run("build", "vits", f"source=ann/voice@{first}", f"out={tmp_path}", "until=fetch")
    assert outcome.code == 0 and any(request.endswith(f"{first}/model.onnx") for request in mock_hub.requests)


def test_a_manifest_on_the_hub_cannot_point_outside_its_folder(mock_hub, tiny_voice):
    manifest = json.loads((tiny_voice / "manifest.json").read_text())
    manifest["files"]["../escape"] = manifest["files"]["model.onnx"]
    mock_hub.commit("ann/bad", {"manifest.json": json.dumps(manifest).encode()})
    mock_hub.run("verify", "ann/bad").refused("outside the bundle")
    assert all(request.endswith("manifest.json") for request in mock_hub.requests if "/resolve/" in request)


@pytest.mark.real
def test_nothing_is_uploaded_without_a_login_or_against_private(mock_hub, tiny_voice):
    mock_hub.run("publish", tiny_voice, "ann/voice", HF_TOKEN="hf_wrong").refused("HF_TOKEN")
    mock_hub.commit("ann/voice", {})
    mock_hub.run("publish", tiny_voice, "ann/voice", "--private").refused("is public")
    assert mock_hub.at("ann/voice")[1] == {} and not mock_hub.blobs


def test_a_mistyped_path_is_not_a_hub_id(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "out").mkdir()
    assert hub.location("ann/voice") == ("ann/voice", None)
    assert hub.location("ann/voice@refs/pr/1") == ("ann/voice", "refs/pr/1")
    assert not any(map(hub.location, ["out/typo", "./voice", "../voice", "~/voice", "/ann/voice", "a/b/c", "voice"]))


class TestWithoutUploading:
    @pytest.fixture(autouse=True)
    def no_upload(self, monkeypatch):
        monkeypatch.setattr("voxkiln.runtime.hub.upload", lambda *_, **__: pytest.fail("it uploaded"))

    def test_a_dry_run_shows_the_files_and_the_card_of_a_bundle_on_its_own(self, voxkiln, tiny_voice, tmp_path):
        outcome = voxkiln("publish", shutil.copytree(tiny_voice, tmp_path / "copy"), "ann/voice", "--dry-run")
        assert outcome.code == 0 and "model.onnx" in outcome.out and "Verdict: verified on cpu" in outcome.out

    def test_a_stand_in_and_a_bad_name_are_refused(self, voxkiln, kokoro_stand_in, tiny_voice):
        voxkiln("publish", kokoro_stand_in(), "ann/voice").refused("stand-in")
        voxkiln("publish", tiny_voice, "voice").refused("OWNER/NAME")

    def test_a_bundle_that_fails_is_refused(self, voxkiln, tiny_voice, tmp_path):
        damaged = damaged_copy(tiny_voice, tmp_path, lambda copy: (copy / "model.onnx").write_text("no"))
        outcome = voxkiln("publish", damaged, "ann/voice")
        assert outcome.code == 1 and "fails verification" in outcome.err

    def test_a_failed_report_counts_only_against_its_own_bundle(self, voxkiln, tiny_voice, tmp_path):
        out = shutil.copytree(tiny_voice.parent, tmp_path / "out")
        (out / "report.json").write_text((out / "report.json").read_text().replace("verified on cpu", "failed"))
        outcome = voxkiln("publish", out, "ann/voice")
        assert outcome.code == 1 and "failed when it was built" in outcome.err
        Bundle.open(out).amend(versions={})
        assert voxkiln("publish", out, "ann/voice", "--dry-run").code == 0
