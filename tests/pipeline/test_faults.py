"""Kills, full disks, dropped downloads, damaged caches, builds at once, and users' files in `out=`."""

import errno
import json
import queue
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from filelock import FileLock

from tests.fakes.faulty_build import build, build_with_report, recipe
from tests.support import ROOT
from tests.support.hub import contents
from tests.support.vits import QUICK
from voxkiln.runtime import InputError
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.storage import read_json, remembered, sha256


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("VOXKILN_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def whole(folder):
    """The toy bundle's text, once every file is known to be as its manifest says."""
    files = Bundle.open(folder).manifest.files
    assert all(sha256(folder / name) == record.sha256 for name, record in files.items())
    return (folder / "model.onnx").read_text()


def assert_consistent(out):
    if (out / "report.json").exists():
        assert read_json(out / "report.json")["bundle"]["source"]["name"] == whole(out / "bundle")


@pytest.mark.parametrize(
    ("fault", "code"), [("kill", -signal.SIGKILL), pytest.param("full disk", 2, marks=pytest.mark.real)]
)
def test_a_fault_at_any_change_to_the_disk_loses_nothing(tmp_path, monkeypatch, fault, code):
    command = [sys.executable, "-m", "tests.fakes.faulty_build", fault, tmp_path]
    subprocess.run(command, cwd=ROOT, check=True, capture_output=True)
    *codes, _ = read_json(tmp_path / "codes.json")
    assert len(codes) > 40 and set(codes) == {code}
    seen = set()
    for number in range(1, len(codes) + 1):
        place = tmp_path / str(number)
        # The hidden folders beside bundle/ count too: whatever has a manifest is whole.
        texts = {
            path.parent.name: whole(path.parent) for path in place.glob("out/*/manifest.json") if path.stat().st_size
        }
        assert "bundle" in texts or texts[".bundle-outgoing"] == "old"
        seen.add(texts.get("bundle"))
        assert_consistent(place / "out")
        monkeypatch.setenv("VOXKILN_CACHE", str(place / "cache"))
        assert build(recipe(place / "out", "new")) == 0 and whole(place / "out" / "bundle") == "new"
        assert_consistent(place / "out")
        assert not list(place.glob("cache/work/*")) and not list(place.glob("out/.bundle*"))
        assert not list(place.glob("out/*.1.*"))
    assert {"old", "new"} <= seen


def test_a_library_s_own_error_for_a_full_disk_is_told_plainly(voxkiln, tmp_path, monkeypatch):
    def refuse(*_):
        raise RuntimeError("unexpected pos 64 vs 0")

    monkeypatch.setattr("voxkiln.export.vits.fetch.fetch", refuse)
    with pytest.raises(RuntimeError):
        voxkiln("build", "vits", f"out={tmp_path}")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=0))
    voxkiln("build", "vits", f"out={tmp_path}").refused(errno.ENOSPC, "fetch stage", "cache prune")


@pytest.mark.acceptance
def test_a_real_build_killed_in_each_stage_goes_on_to_a_verified_voice(tiny_corpus, tmp_path):
    words = ["build", "voice", f"data={tiny_corpus}", f"out={tmp_path / 'out'}", "trainer.max_steps=3", *QUICK]
    command = [sys.executable, "-m", "voxkiln.pipeline.cli", *words]
    for stage in ("prepare", "train", "export", "eval", "verify"):
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            assert f"{stage}:\n" in process.stderr
            process.kill()
        assert process.returncode == -signal.SIGKILL and not (tmp_path / "out" / "bundle").exists()
    done = subprocess.run(command, capture_output=True, text=True)
    assert "verified on cpu" in done.stdout and "export: unchanged" in done.stderr


@pytest.mark.real
def test_a_dropped_download_leaves_no_bundle_and_a_cached_one_needs_no_hub(mock_hub, supertonic_source, tmp_path):
    commit = mock_hub.commit("ann/model", contents(supertonic_source))
    words = ("build", "supertonic", "source=ann/model", "format=onnx", "until=export", f"out={tmp_path / 'out'}")
    mock_hub.dropping = {"onnx/vocoder.onnx"}
    mock_hub.run(*words).refused("Could not download ann/model")
    assert not (tmp_path / "out" / "bundle").exists()
    mock_hub.run(*words, HF_HUB_OFFLINE="1").refused("ann/model")
    mock_hub.dropping.clear()
    assert mock_hub.run(*words).code == 0
    bundle = Bundle.open(tmp_path / "out")
    assert bundle.manifest.source["revision"] == commit
    assert bundle.manifest.files["onnx/vocoder.onnx"].sha256 == sha256(supertonic_source / "onnx" / "vocoder.onnx")
    mock_hub.shutdown()
    mock_hub.server_close()
    assert "export: unchanged" in mock_hub.run(*words).err


@pytest.mark.acceptance
def test_with_everything_cached_a_real_build_works_offline(ljspeech_voice, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    words = ["build", "vits", f"out={tmp_path}", "eval.whisper=base", "eval.count=1"]
    done = subprocess.run([sys.executable, "-m", "voxkiln.pipeline.cli", *words], capture_output=True, text=True)
    assert "verified on cpu" in done.stdout, done.stderr
    assert read_json(tmp_path / "report.json")["results"][0]["wer"] is not None


@pytest.mark.parametrize("name", ["entry.json", "output/text", "output/manifest.json", "output/inner/weights"])
@pytest.mark.parametrize("content", [None, "", "[]"])
def test_a_damaged_cache_entry_is_made_again(cache, tmp_path, name, content):
    build(recipe(tmp_path / "first", "text"))
    files = list(cache.glob(f"stages/*/{name}"))
    for file in files:
        file.unlink() if content is None else file.write_text(content)
    build(recipe(tmp_path / "second", "text"))
    assert files and contents(tmp_path / "second") == contents(tmp_path / "first")


def test_a_damaged_value_is_computed_again(tmp_path):
    file = tmp_path / "value.json"
    assert remembered(file, lambda: 4.25) == remembered(file, lambda: 0) == 4.25
    file.write_text(file.read_text().replace("4.25", "4.75"))
    assert remembered(file, lambda: 4.25) == 4.25


def test_damaged_features_are_made_again(voxkiln, cache, tiny_corpus, tmp_path):
    words = ("check", tiny_corpus, "--json", f"out={tmp_path}")
    before = json.loads(voxkiln(*words).out)["accepted"]
    for file in (files := list(cache.glob("features/*/*.wav"))):
        file.write_bytes(file.read_bytes()[:30000])
    assert files and json.loads(voxkiln(*words).out)["accepted"] == before


def test_builds_at_once_share_work_and_leave_whole_bundles(tmp_path, capsys):
    jobs = [("a", "one"), ("b", "one"), ("c", "two"), ("c", "three"), ("c", "four")]
    with ThreadPoolExecutor(len(jobs)) as pool:
        assert not any(pool.map(build_with_report, [recipe(tmp_path / out, text, 0.2) for out, text in jobs]))
    assert whole(tmp_path / "a" / "bundle") == whole(tmp_path / "b" / "bundle") == "one"
    assert (tmp_path / "c" / "report.json").exists() and capsys.readouterr().err.count("write: unchanged") == 1
    assert_consistent(tmp_path / "c")


def test_a_build_does_no_work_while_one_with_another_cache_has_its_folder(tmp_path, cache, monkeypatch):
    notices = queue.Queue()
    monkeypatch.setattr("voxkiln.pipeline.running.cache.note", notices.put)
    with ThreadPoolExecutor(1) as pool, FileLock(tmp_path / "out" / ".lock"):
        waiting = pool.submit(build_with_report, recipe(tmp_path / "out", "mine"))
        assert "waiting for another build" in notices.get(timeout=60)
        assert not waiting.done() and not list(cache.glob("stages/*"))
    assert waiting.result() == 0 and whole(tmp_path / "out" / "bundle") == "mine"


def test_a_users_files_in_out_are_never_lost(tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    theirs = {name: f"my {name}".encode() for name in ("notes.txt", "sample.wav", "report.html", "report.json")}
    for name, content in theirs.items():
        (out / name).write_bytes(content)
    build_with_report(recipe(out, "old"))
    (out / "model-card.md").write_bytes(b"my edited card")
    build_with_report(recipe(out, "new"))
    assert {*theirs.values(), b"my edited card"} <= set(contents(out).values())
    assert sorted(path.name for path in out.glob("*.[0-9].*")) == ["model-card.1.md", "report.1.html", "report.1.json"]
    (out / "bundle" / "elsewhere").symlink_to(tmp_path / "unmounted")
    with pytest.raises(InputError, match="elsewhere"):
        build(recipe(out, "newer"))


def test_a_linked_bundle_folder_stays_linked(tmp_path):
    for name in ("out", "disk"):
        (tmp_path / name).mkdir()
    (tmp_path / "out" / "bundle").symlink_to(tmp_path / "disk")
    for text in ("old", "new"):
        build(recipe(tmp_path / "out", text))
    assert (tmp_path / "out" / "bundle").is_symlink() and whole(tmp_path / "disk") == "new"


@pytest.mark.parametrize("name", ["../x", "a/../../x", "/x", "C:x", "a\\..\\..\\x", "\\\\host\\share\\x", "", "x\0"])
def test_a_manifest_cannot_point_outside_its_folder(voxkiln, tmp_path, name):
    build(recipe(tmp_path, "text"))
    manifest = read_json(file := tmp_path / "bundle" / "manifest.json")
    licence = {"covers": "all", "terms": "none", "file": name}
    for change in ({"files": {name: manifest["files"]["model.onnx"]}}, {"licences": [licence]}):
        file.write_text(json.dumps(manifest | change))
        voxkiln("verify", tmp_path).refused("outside the bundle")
