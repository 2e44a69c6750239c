"""Full-size Supertonic runs, all on stand-ins: about 15 minutes on two cores."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support import build
from tests.support.supertonic import ESTIMATOR, changed_source, scramble
from voxkiln.runtime.bundle.manifest import Bundle

pytestmark = pytest.mark.acceptance


def assert_gates_pass(out, graphs=4):
    checks = json.loads((out / "report.json").read_text())["checks"]
    assert not [check for check in checks if check["status"] == "failed"]
    for stage, limit in (("before the Erf rewrite", 100), ("after the Erf rewrite", 60)):
        gates = [check for check in checks if check["name"].endswith(stage)]
        print(*(f"{check['name']}: {check['reason']}" for check in gates), sep="\n")
        assert len(gates) == graphs and min(check["value"] for check in gates) >= limit


def build_in_a_new_process(folder, *words):
    """With a cache of its own. Returns the peak memory in bytes."""
    command = [Path(sys.executable).with_name("voxkiln"), "build", "supertonic", f"out={folder}", *words]
    process = subprocess.Popen(command, env=os.environ | {"VOXKILN_CACHE": str(folder / "cache")})
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_maxrss * 1024


def test_the_stand_in_passes_and_builds_to_the_same_bytes_twice(tmp_path):
    build("supertonic", tmp_path / "first", "source=stand-in")
    assert_gates_pass(tmp_path / "first")
    build_in_a_new_process(tmp_path / "second", "source=stand-in", "until=export")
    first, second = (Bundle.open(tmp_path / name).manifest.files for name in ("first", "second"))
    assert first == second


def test_an_unsimplified_stand_in(tmp_path):
    build("supertonic", tmp_path, "source=stand-in", "stand_in.simplify=false", "eval.count=2")
    assert_gates_pass(tmp_path)


def test_scrambled_names(supertonic_source, tmp_path):
    source = changed_source(supertonic_source, tmp_path, scramble, [ESTIMATOR, "onnx/vocoder.onnx"])
    build("supertonic", tmp_path, f"source={source}", "eval.count=2")
    assert_gates_pass(tmp_path)


def test_the_smallest_buckets_can_share_a_vocoder(supertonic_source, tmp_path):
    build("supertonic", tmp_path, f"source={supertonic_source}", "buckets=[32,1000x32]", "calibration_utterances=4")
    assert_gates_pass(tmp_path, graphs=3)


def test_the_real_width_takes_under_ten_minutes_and_six_gigabytes(tmp_path):
    started = time.monotonic()
    peak = build_in_a_new_process(tmp_path, "source=stand-in", "stand_in.width=512")
    seconds = time.monotonic() - started
    print(f"{seconds:.0f} s, {peak / 1e9:.1f} GB")
    assert_gates_pass(tmp_path)
    assert seconds < 600 and peak < 6e9
