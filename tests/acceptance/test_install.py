"""The last commit as users install it, in new environments outside the checkout. It needs 4 GB of disk."""

import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

from tests.support import ROOT

pytestmark = pytest.mark.acceptance
# pip 23.2 refuses a URL without a host after `name @`.
GIT_URL = "git+" + ROOT.as_uri().replace("file://", "file://localhost")
SHORT_DEMO = ("teacher_clips=4", "adapt.steps=2", "eval.whisper=tiny", "eval.count=2", "eval.dnsmos=false")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", GIT_URL], cwd=folder, check=True)
    return next(folder.glob("*-abi3-*.whl"))


@contextmanager
def installed(folder, requirement, *flags):
    """Yields a function that runs one of the new environment's programs."""
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def run(program, *words, code=0):
        done = subprocess.run(
            [folder / "env" / "bin" / program, *words], cwd=folder, env=variables, capture_output=True, text=True
        )
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout or done.stderr

    subprocess.run([sys.executable, "-m", "venv", folder / "env"], check=True)
    try:
        run("pip", "install", "--constraint", ROOT / "constraints.txt", *flags, requirement)
        yield run
    finally:
        shutil.rmtree(folder / "env")


def test_a_plain_install_is_small_and_speaks_a_copied_bundle(wheel, ljspeech_voice, tmp_path):
    shutil.copytree(ljspeech_voice, tmp_path / "copy")
    with installed(tmp_path, wheel) as run:
        megabytes = sum(path.lstat().st_size for path in (tmp_path / "env").rglob("*")) / 1e6
        assert "torch" not in run("pip", "list")
        assert "verified on cpu" in run("voxkiln", "verify", "copy")
        run("voxkiln", "say", "copy", "The kiln is warm.", "-o", "warm.wav", "--target", "native")
        run("voxkiln", "cache", "list")
        began = time.perf_counter()
        run("voxkiln", "--help")
        seconds = time.perf_counter() - began
    print(f"plain install: {megabytes:.0f} MB; --help in {seconds:.2f} s")
    assert megabytes < 350 and seconds < 0.5 and (tmp_path / "warm.wav").stat().st_size > 20_000


@pytest.mark.parametrize(("compiler", "target"), [("gcc", "native"), ("absent", "cpu")])
def test_a_git_url_installs_with_or_without_a_compiler(compiler, target, ljspeech_voice, tmp_path, monkeypatch):
    monkeypatch.setenv("CC", compiler)
    with installed(tmp_path, f"voxkiln @ {GIT_URL}", "--no-compile", "--no-cache-dir") as run:
        say = ("voxkiln", "say", ljspeech_voice, "The kiln is warm.", "-o", "warm.wav")
        assert run(*say).endswith(f"on {target}\n") and "verified on cpu" in run("voxkiln", "verify", ljspeech_voice)
        run(*say, "--target", "native", code=0 if target == "native" else 3)


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_the_all_extra_builds_a_voice(way, wheel, tmp_path):
    place = wheel.as_uri() if way == "wheel" else GIT_URL
    with installed(tmp_path, f"voxkiln[all] @ {place}", "--no-compile") as run:
        assert "verified on cpu" in run("voxkiln", "build", "voice", *SHORT_DEMO)
        assert "reproduced" in run("voxkiln", "reproduce", "out/demo")
