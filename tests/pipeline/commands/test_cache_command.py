import json
import os
import subprocess
import sys

import pytest

from tests.fakes.faulty_build import build, recipe
from tests.support.vits import tones
from voxkiln.eval.options import EvalOptions
from voxkiln.eval.scorers.suite import Scorers
from voxkiln.pipeline.running.cache import Cache
from voxkiln.runtime import Speech


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("VOXKILN_CACHE", str(tmp_path / "cache"))
    build(recipe(tmp_path / "out", "text"))
    return tmp_path / "cache"


@pytest.fixture
def counts(voxkiln):
    def run(*words):
        kinds = json.loads(voxkiln("cache", *words, "--json").out)["kinds"]
        return {kind: each["entries"] for kind, each in kinds.items() if each["entries"]}

    return run


def test_every_kind_is_listed_and_pruned_and_a_users_files_are_not(voxkiln, cache, counts, tiny_corpus, tmp_path):
    voxkiln("check", tiny_corpus, f"out={tmp_path}")
    Scorers(EvalOptions()).cached("role", "a fake", Speech(tones(0), 22050), lambda: 1)
    (cache / "work" / "voxkiln-build-killed").mkdir()
    theirs = [cache / "work" / "thesis.txt", cache / "scores" / "bach" / "fugue.json"]
    for file in theirs:
        file.parent.mkdir(exist_ok=True)
        file.write_text("mine")
    listed = counts("list")
    assert listed.keys() == {"stages", "features", "scores", "reviews", "work"}
    assert "  export" in voxkiln("cache", "list").out
    assert counts("prune", "--all") == listed and counts("list") == {}
    assert {path for path in cache.rglob("*") if path.is_file() and path.parent.name != "locks"} == set(theirs)


def test_prune_keeps_what_this_code_used_lately(cache, counts, tmp_path, monkeypatch):
    build(recipe(tmp_path / "out", "other"))
    for entry in cache.glob("stages/*/entry.json"):
        os.utime(entry, (0, 0))
    build(recipe(tmp_path / "out", "text"))
    assert counts("prune") == {"stages": 2} and counts("prune") == {}
    assert {path.read_text() for path in cache.glob("stages/*/output/text")} == {"text"}
    monkeypatch.setattr("voxkiln.pipeline.running.pruning.code_version", lambda: "upgraded")
    assert counts("prune") == {"stages": 2}


def test_prune_leaves_a_running_build_alone(voxkiln, cache, counts):
    with Cache(cache).workspace() as workspace:
        voxkiln("cache", "prune", "--all").refused("A build is using")
        assert workspace.is_dir() and counts("list") == {"stages": 2, "work": 1}


@pytest.mark.real
def test_a_reader_that_has_left_is_no_error():
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "voxkiln.pipeline.cli", "cache", "list"]
    done = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")
