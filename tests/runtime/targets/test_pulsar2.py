"""The pulsar2 target, against a fake compiler. No real Pulsar2 runs here."""

import os
import shlex
import sys

import numpy as np
import pytest

from tests.support.convert import graph, noise
from tests.support.supertonic import FAKE_PULSAR2
from voxkiln.convert.graphs import serialise
from voxkiln.runtime.errors import CheckFailed, InputError, TargetUnavailable
from voxkiln.runtime.targets.pulsar2 import VARIABLE, Pulsar2, Pulsar2Command


@pytest.fixture
def model(tmp_path):
    net = graph("g (float[2,3] x) => (float[2,3] y) { y = Sin(x) }")
    net.graph.outputs[0].name = "/Sub_output_0"
    (tmp_path / "net.axmodel").write_bytes(serialise(net))
    return tmp_path / "net.axmodel"


def python(code):
    return shlex.join([sys.executable, "-c", code])


def test_tensors_travel_as_raw_files_in_c_order(model, monkeypatch):
    monkeypatch.setenv(VARIABLE, FAKE_PULSAR2)
    target, x = Pulsar2(), np.asfortranarray(noise(2, 3))
    simulation = target.open(model)
    np.testing.assert_allclose(simulation.run({"x": x})["/Sub_output_0"], np.sin(x), atol=1e-6)
    with pytest.raises(InputError, match=r"takes x as float32\[2, 3\], and is given float32\[3, 2\]"):
        simulation.run({"x": noise(3, 2)})
    target.close()


def test_a_prefix_can_mount_the_working_folder(tmp_path):
    folder = tmp_path / "with space"
    folder.mkdir()
    command = Pulsar2Command(python("import sys; print(*sys.argv[1:], sep='|')") + " -v {dir}:/data")
    command.run(["build"], folder, tmp_path / "log", [])
    assert (tmp_path / "log").read_text().strip() == f"-v|{folder}:/data|build"


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("print('ValueError: no'); print('bye'); exit(3)", "code 3: ValueError: no"),
        ("exit(137)", "lack of memory"),
        ("", "wrote no out.bin: it printed nothing"),
    ],
)
def test_a_failure_gives_the_cause_and_the_log(tmp_path, code, cause):
    with pytest.raises(CheckFailed, match=cause) as caught:
        Pulsar2Command(python(code)).run(["run"], tmp_path, tmp_path / "log", [tmp_path / "out.bin"])
    assert str(caught.value).endswith(str(tmp_path / "log"))


@pytest.mark.parametrize("command", ["no-such-compiler", "'unclosed", " "])
def test_a_missing_program_makes_the_target_unavailable(monkeypatch, command):
    monkeypatch.setenv(VARIABLE, command)
    with pytest.raises(TargetUnavailable):
        Pulsar2()


@pytest.mark.parametrize(
    ("info", "flags", "as_user"), [("seccomp", "", True), ("  rootless", "", False), ("seccomp", "--user=7 ", False)]
)
def test_a_fake_docker_is_told_to_run_as_the_user(tmp_path, info, flags, as_user):
    (docker := tmp_path / "docker").write_text(f'#!/bin/sh\n[ "$1" = info ] && echo "{info}" || echo "$@"\n')
    docker.chmod(0o755)
    Pulsar2Command(f"{docker} run {flags}--rm image pulsar2").run(["build"], tmp_path, log := tmp_path / "log", [])
    user = f"--user {os.getuid()}:{os.getgid()} --env HOME=/tmp " if as_user else flags
    assert log.read_text() == f"run {user}--rm image pulsar2 build\n"
