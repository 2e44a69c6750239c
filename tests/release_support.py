"""The first release, run from the repository's history, for what it wrote that is too large to keep here."""

import io
import os
import subprocess
import sys
import tarfile

import pytest

from tests.support import ROOT, unavailable

RELEASE = "e1afc11"
FOLDERS = ("configs", "convert", "eval", "export", "pipeline", "quantize", "runtime", "train")


@pytest.fixture(scope="session")
def released_voxkiln(tmp_path_factory):
    """Runs that release's command line, with a cache of its own."""
    folder = tmp_path_factory.mktemp("release")
    archive = subprocess.run(["git", "archive", RELEASE, *FOLDERS], cwd=ROOT, capture_output=True)
    if archive.returncode:
        unavailable(f"commit {RELEASE} is not in this clone: git fetch --unshallow")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder / "voxkiln", filter="data")
    # A regular package hides the installed one.
    (folder / "voxkiln" / "__init__.py").touch()

    def run(*words):
        own = {"PYTHONPATH": str(folder), "VOXKILN_CACHE": str(folder / "cache"), "ORT_DISABLE_TELEMETRY": "1"}
        command = [sys.executable, "-P", "-m", "voxkiln.pipeline.cli", *map(str, words)]
        done = subprocess.run(command, env=os.environ | own, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

    return run
