"""The Dockerfile is linted, and its commands are run in a bare environment. No test runs Docker itself."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import ROOT
from tests.support.serve import Address, until

DOCKERFILE = ROOT / "Dockerfile"


def instructions(name):
    return re.findall(rf"^{name} (.*)", DOCKERFILE.read_text().replace("\\\n", ""), re.MULTILINE)


def test_hadolint_finds_nothing_and_the_user_is_not_root():
    subprocess.run([Path(sys.executable).with_name("hadolint"), DOCKERFILE], check=True)
    assert int(instructions("USER")[-1].partition(":")[0]) > 0


@pytest.mark.acceptance
def test_its_commands_install_a_server_without_torch(tiny_voice, tmp_path):
    def moved(command):
        return re.sub(r"(?<![\w/.])/(src|opt/voxkiln)\b", rf"{tmp_path}/\1", command)

    (source := tmp_path / "src").mkdir()
    for name in re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE):
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__", "*.so"))
        else:
            shutil.copy(ROOT / name, source)
    subprocess.run(
        moved(instructions("RUN")[0]).replace("python ", f"{sys.executable} ", 1), shell=True, check=True, cwd=tmp_path
    )
    shutil.rmtree(source)
    assert not [*(tmp_path / "opt").rglob("torch*.dist-info")]
    # A test must not listen beyond loopback, so these later flags replace the container's address.
    command = [*json.loads(moved(instructions("ENTRYPOINT")[0])), tiny_voice, "--host", "127.0.0.1", "--port", "0"]
    environment = dict.fromkeys(re.findall(r"(\w+)=", instructions("ENV")[0]), str(tmp_path / "cache"))
    with (
        (log := tmp_path / "log").open("w") as errors,
        subprocess.Popen(command, env=environment, stderr=errors) as server,
    ):
        try:
            until(lambda: "Serving on" in log.read_text() or server.poll() is not None, 120)
            address = Address(re.search(r"Serving on (\S+)", log.read_text())[1])
            assert (
                address.speak().status == 200 and address.ask("/health", headers={"Host": "other.test"}).status == 403
            )
            health = instructions("HEALTHCHECK")[0].partition("CMD ")[2].replace("http://127.0.0.1:8000", address.url)
            subprocess.run(json.loads(moved(health)), env=environment, check=True)
        finally:
            server.terminate()
    assert server.returncode == 0
