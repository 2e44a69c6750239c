"""Publishing, and hub ids in place of folders, through the real client and a mock hub."""

import json
import shutil
import tarfile

import pytest

from tests.support import ROOT, build, damaged_copy
from tests.support import omnivoice as omnivoice_support
from tests.support.hub import contents
from voxkiln.runtime import hub
from voxkiln.runtime.bundle.manifest import Bundle


@pytest.mark.real
def test_a_published_bundle_comes_back_whole_and_then_works_offline(mock_hub, tiny_voice, tmp_path):
    out = shutil.copytree(tiny_voice.parent, tmp_path / "out")
    (out / "bundle" / "notes.txt").write_text("not in the manifest")
    published = mock_hub.run("publish", out, "ann/voice")
    commit, files = mock_hub.at("ann/voice")
    assert published.code == 0 and f"ann/voice@{commit}" in published.out, published.err
    assert files == contents(tiny_voice) | {"README.md": (out / "model-card.md").read_bytes()}
    assert b"Verdict: verified on cpu" in files["README.md"] and b"Terms for the voice" in files["README.md"]
    assert mock_hub.blobs and mock_hub.private == {"ann/voice"} and len(mock_hub.repos["ann/voice"]) == 1

    verified = mock_hub.run("verify", "ann/voice")
    assert "verified on cpu" in verified.out and "of ann/voice from the Hugging Face Hub" in verified.err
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
    (tmp_path / "bo").mkdir()
    assert hub.location("ann/voice") == ("ann/voice", None)
    assert hub.location("ann/voice@refs/pr/1") == ("ann/voice", "refs/pr/1")
    assert not any(
        map(hub.location, ["out/demo", "bo/typo", "./voice", "../voice", "~/voice", "/ann/voice", "a/b/c", "voice"])
    )


@pytest.mark.real
def test_republishing_removes_our_old_files_and_keeps_everything_else(mock_hub, tiny_voice, tmp_path):
    def with_extra(copy):
        (copy / "NOTICE").write_text("old")

    assert mock_hub.run("publish", damaged_copy(tiny_voice, tmp_path, with_extra), "ann/voice", "--public").code == 0
    edited = mock_hub.at("ann/voice")[1]["README.md"].replace(b"## Models", b"Ask Ann.\n\n## Models")
    mock_hub.commit("ann/voice", {"README.md": edited, "demo.mp3": b"theirs"})
    outcome = mock_hub.run("publish", tiny_voice, "ann/voice")
    card = (tiny_voice.parent / "model-card.md").read_bytes()
    theirs = {"README.md": edited, "demo.mp3": b"theirs"}
    assert mock_hub.at("ann/voice")[1] == contents(tiny_voice) | theirs | {"model-card.md": card}, outcome.err
    assert not mock_hub.private and "is public" in outcome.err


@pytest.mark.real
def test_a_file_that_was_edited_on_the_hub_is_never_overwritten_or_deleted(mock_hub, tiny_voice, tmp_path):
    def with_terms(copy):
        for name in ("LICENSE", "NOTICE"):
            (copy / name).write_text("As uploaded.")

    bundle = damaged_copy(tiny_voice, tmp_path, with_terms)
    assert mock_hub.run("publish", bundle, "ann/voice").code == 0
    for name in ("LICENSE", "manifest.json"):
        original = mock_hub.at("ann/voice")[1][name]
        edit = mock_hub.commit("ann/voice", {name: original + b"\n"})
        mock_hub.run("publish", bundle, "ann/voice").refused(f"{name} in ann/voice was edited")
        assert mock_hub.at("ann/voice")[0] == edit
        mock_hub.commit("ann/voice", {name: original})

    mock_hub.commit("ann/voice", {"NOTICE": b"Ask Ann."})
    assert mock_hub.run("publish", tiny_voice, "ann/voice").code == 0
    files = mock_hub.at("ann/voice")[1]
    assert files["NOTICE"] == b"Ask Ann." and "LICENSE" not in files

    # With no commit of ours in the history, the manifest's hashes show the edit.
    mock_hub.commit("ann/squashed", contents(bundle) | {"LICENSE": b"As corrected"})
    mock_hub.run("publish", bundle, "ann/squashed").refused("LICENSE in ann/squashed was edited", "license_file=")


@pytest.mark.real
def test_our_own_card_is_replaced_and_a_strangers_model_is_not(mock_hub, tiny_voice, tmp_path):
    for bundle in (shutil.copytree(tiny_voice, tmp_path / "alone"), tiny_voice):
        assert mock_hub.run("publish", bundle, "ann/voice").code == 0
    assert mock_hub.at("ann/voice")[1]["README.md"] == (tiny_voice.parent / "model-card.md").read_bytes()
    mock_hub.commit("ann/other", {"model.onnx": b"theirs"})
    mock_hub.run("publish", tiny_voice, "ann/other").refused("model.onnx", "did not upload")


@pytest.mark.real
def test_a_downloaded_voice_speaks_offline_after_the_catalogue_has_moved_on(mock_hub, tiny_voice, tmp_path):
    name = "en/en_US/kiln/low/en_US-kiln-low.onnx"
    files = {name + suffix: (tiny_voice / f"model.onnx{suffix}").read_bytes() for suffix in ("", ".json")}
    words = ("say", "en_US-kiln-low", "Go on.", "-o", tmp_path / "a.wav")
    mock_hub.commit("rhasspy/piper-voices", files)
    assert mock_hub.run(*words).code == 0
    mock_hub.commit("rhasspy/piper-voices", {"voices.json": b"{}"})
    mock_hub.run("voices")
    outcome = mock_hub.run(*words, HF_HUB_OFFLINE="1")
    assert outcome.code == 0 and "downloading en_US-kiln-low" not in outcome.err, outcome.err


def test_a_private_repository_asks_for_a_login_and_out_is_never_one(mock_hub, tiny_voice, tmp_path):
    mock_hub.run("verify", "ann/secret").refused("hf auth login")
    mock_hub.commit("out/demo", contents(tiny_voice))
    mock_hub.requests.clear()
    mock_hub.run("say", "out/demo", "Go on.", "-o", tmp_path / "a.wav").refused("out/demo does not exist")
    assert mock_hub.requests == []


class TestWithoutUploading:
    @pytest.fixture(autouse=True)
    def no_upload(self, monkeypatch):
        monkeypatch.setattr("voxkiln.pipeline.commands.publish.upload", lambda *_, **__: pytest.fail("it uploaded"))

    def test_a_dry_run_shows_the_files_and_the_card_of_a_bundle_on_its_own(self, voxkiln, tiny_voice, tmp_path):
        outcome = voxkiln("publish", shutil.copytree(tiny_voice, tmp_path / "copy"), "ann/voice", "--dry-run")
        assert outcome.code == 0 and "model.onnx" in outcome.out and "Verdict: verified on cpu" in outcome.out

    def test_edits_to_the_card_outlive_a_new_verdict(self, voxkiln, tiny_voice, tmp_path):
        build("vits", tmp_path, f"source={tiny_voice}", "until=export", "sherpa_words=50", "fast=false")
        (card := tmp_path / "model-card.md").write_text(card.read_text() + "\nRecorded by Ann.\n")
        shown = voxkiln("publish", tmp_path, "ann/voice", "--dry-run").out
        assert "Recorded by Ann." in shown and "Verdict: verified on cpu" in shown and "not run" not in shown

    def test_a_released_bundle_with_words_of_its_corpus_is_refused(self, voxkiln, tmp_path):
        with tarfile.open(ROOT / "tests" / "formats" / "bundle-1.tar.xz") as archive:
            archive.extractall(tmp_path / "old", filter="data")
        Bundle.open(tmp_path / "old").amend(weights="real")
        voxkiln("publish", tmp_path / "old", "ann/voice").refused("words of its corpus", "build vits")
        again = build(
            "vits", tmp_path / "new", f"source={tmp_path / 'old'}", "until=export", "sherpa_words=50", "fast=false"
        )
        assert voxkiln("publish", again, "ann/voice", "--dry-run").code == 0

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
        assert outcome.code == 1 and "failed in its build" in outcome.err
        Bundle.open(out).amend(versions={})
        assert voxkiln("publish", out, "ann/voice", "--dry-run").code == 0
