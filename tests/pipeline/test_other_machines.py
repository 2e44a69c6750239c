"""What another system leaves in a folder, and a .venv that another Python made."""

import os
import shutil
import subprocess
import sys
import tomllib
from importlib import metadata

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

from tests.support import ROOT
from tests.support.vits import UNSCORED
from voxkiln.pipeline.running.cache import Cache

LITTER = (".DS_Store", "probes/.DS_Store", "Thumbs.db", "Desktop.ini", "._model.onnx", "__MACOSX/x", "@eaDir/a/b")


def litter(folder):
    for name in LITTER:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(b"\0\0\0\1Bud1")


def test_a_file_manager_does_not_stop_the_next_build(voxkiln, tiny_voice, tmp_path):
    litter(bundle := shutil.copytree(tiny_voice, tmp_path / "bundle"))
    words = ("build", "vits", f"source={tiny_voice}", f"out={tmp_path}", "fast=false", "sherpa_words=0", *UNSCORED)
    (bundle / ".notes").write_text("A hidden file of the user's own is still not deleted.")
    voxkiln(*words, "until=export").refused("(.notes)")
    (bundle / ".notes").unlink()
    assert voxkiln(*words, "until=export").code == 0 and not list(tmp_path.glob("edited*"))


def test_a_file_manager_does_not_change_a_corpus(tiny_corpus, tmp_path):
    litter(copy := shutil.copytree(tiny_corpus, tmp_path / "copy"))
    assert Cache(tmp_path).fingerprint(copy) == Cache(tmp_path).fingerprint(tiny_corpus)


@pytest.fixture
def make(tmp_path):
    """The Makefile in an empty project, with fake Pythons. Each makes a .venv whose pip logs the Python's version."""
    shutil.copyfile(ROOT / "Makefile", tmp_path / "Makefile")
    (tmp_path / "pyproject.toml").touch()
    (tmp_path / "constraints.txt").touch()
    for minor in (9, 11, 12):
        (fake := tmp_path / f"python3.{minor}").write_text(
            f"#!{sys.executable} -S\n"
            "import os, shutil, sys\n"
            f"sys.version_info = (3, {minor}, 0)\n"
            "if sys.argv[1] == '-c':\n"
            "    exec(sys.argv[2])\n"
            "else:\n"
            "    '--clear' in sys.argv and shutil.rmtree('.venv', ignore_errors=True)\n"
            "    os.makedirs('.venv/bin')\n"
            "    shutil.copy(__file__, '.venv/bin/python')\n"
            f"    open('.venv/bin/pip', 'w').write('#!/bin/sh\\necho 3.{minor} >> pip.log; test {minor} -gt 10')\n"
            "    os.chmod('.venv/bin/pip', 0o755)\n"
        )
        fake.chmod(0o755)

    def run(*words):
        """The exit code, the message, and the versions that pip ran under."""
        (log := tmp_path / "pip.log").write_text("")
        # Without the variables of the make that runs the tests.
        done = subprocess.run(
            ["make", "install", *words], cwd=tmp_path, env={"PATH": os.environ["PATH"]}, capture_output=True, text=True
        )
        return done.returncode, done.stderr, set(log.read_text().split())

    return run


def test_make_replaces_a_venv_of_the_wrong_python(make, tmp_path):
    code, message, _ = make("PYTHON=./python3.9")
    assert code and "not Python 3.11 or later" in message and not (tmp_path / ".venv").exists()
    subprocess.run([tmp_path / "python3.9", "-m", "venv", ".venv"], cwd=tmp_path, check=True)
    assert make("PYTHON=./python3.12") == (0, "", {"3.12"})
    assert make("PYTHON=./python3.12") == make() == (0, "", set())
    assert make("PYTHON=./python3.9")[0] and make() == (0, "", set())
    assert make("PYTHON=./python3.11") == (0, "", {"3.11"})
    (tmp_path / ".venv" / "bin" / "python").unlink()
    assert make("PYTHON=./python3.11") == (0, "", {"3.11"})


def test_lightning_is_capped_at_the_minor_version_whose_counters_are_set():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    (allowed,) = (each.specifier for each in map(Requirement, extras["train"]) if each.name == "lightning")
    tested = Version(metadata.version("lightning"))
    assert tested in allowed and f"{tested.major}.{tested.minor + 1}" not in allowed
