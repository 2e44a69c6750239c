"""The plain install, outside the checkout, from the last commit. About 4 minutes."""

import json
import os
import subprocess
import sys

import pytest

from tests.support import ROOT

pytestmark = pytest.mark.acceptance
LARGEST_MB = 350


@pytest.mark.parametrize("origin", ["wheel", "git", "git, with no compiler"])
def test_an_install_speaks(ljspeech_voice, tmp_path, origin):
    def run(*words, **variables):
        environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"} | variables
        return subprocess.run(words, cwd=tmp_path, env=environment, capture_output=True, text=True)

    programs, source, compiles = tmp_path / "env" / "bin", f"git+{ROOT.as_uri()}", "no compiler" not in origin
    run(sys.executable, "-m", "venv", "env").check_returncode()
    if origin == "wheel":
        # By way of a source archive, which has to hold the headers.
        run("git", "clone", ROOT, "clone").check_returncode()
        run(sys.executable, "-m", "venv", "tools").check_returncode()
        run(tmp_path / "tools" / "bin" / "pip", "install", "build").check_returncode()
        run(tmp_path / "tools" / "bin" / "python", "-m", "build", "clone").check_returncode()
        (source,) = tmp_path.glob("clone/dist/*-abi3-*.whl")
    run(
        programs / "pip", "install", "--no-cache-dir", source, **({} if compiles else {"CC": "absent"})
    ).check_returncode()
    megabytes = sum(path.lstat().st_size for path in (tmp_path / "env").rglob("*")) / 1e6
    print(f"{origin}: {megabytes:.0f} MB")
    assert megabytes < LARGEST_MB

    say = (programs / "voxkiln", "say", ljspeech_voice, "The kiln is warm.", "-o", "a.wav")
    run(*say).check_returncode()
    assert run(*say, "--target", "native").returncode == (0 if compiles else 3)
    verdict = json.loads(run(programs / "voxkiln", "verify", ljspeech_voice, "--json").stdout)["verdict"]
    assert verdict == ("verified on cpu and native" if compiles else "verified on cpu")
