import json
from dataclasses import replace
from pathlib import Path

import pytest

from bench import table
from bench.__main__ import main
from bench.benchmark import Absent, Benchmark, Side, Timing, run_benchmark
from voxkiln.runtime.errors import CheckFailed

SIDE = """
import os
def prepare(threads, log, name, megabytes=0, megabytes_at_first=0):
    held = b"x" * ((megabytes if os.path.exists(log) else megabytes + megabytes_at_first) * 10**6)
    def work():
        print("chatter", len(held))
        with open(log, "a") as file:
            file.write(f"{name}{threads}{os.environ['OMP_NUM_THREADS']} ")
        return 2.5
    return work
"""


@pytest.fixture
def side(tmp_path, monkeypatch):
    (tmp_path / "fake_side.py").write_text(SIDE)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    return lambda name, **more: Side(name, "fake_side:prepare", {"log": tmp_path / "log", "name": name, **more})


def test_sides_take_turns_with_equal_threads_and_their_own_memory(side, tmp_path):
    small, large = run_benchmark(Benchmark("work", [side("a"), side("b", megabytes=80)]), threads=3, rounds=2)
    assert (tmp_path / "log").read_text().split() == ["a33", "b33", "a33", "b33", "b33", "a33"]
    assert (len(small.seconds), small.amount) == (2, 2.5)
    assert small.peak_bytes < 80e6 < large.peak_bytes


def test_a_side_that_fills_a_cache_is_not_charged_for_its_first_start(side, tmp_path):
    first_start = replace(side("a", megabytes_at_first=80), fills_a_cache=True)
    (timing,) = run_benchmark(Benchmark("work", [first_start]), threads=1, rounds=1)
    assert (tmp_path / "log").read_text().split() == ["a11"] * 3
    assert len(timing.seconds) == 1 and timing.peak_bytes < 80e6


def test_an_absent_peer_gives_no_ratio(side):
    benchmark = Benchmark("work", [Side("peer", "", python=Absent("it is not installed")), side("ours")])
    peer, ours = table.lines(benchmark, 1, run_benchmark(benchmark, 1, 1))
    assert "not run: it is not installed" in peer
    assert "x |" not in ours


def test_speed_is_a_ratio_of_medians():
    timings = [Timing("peer", [3, 9, 3]), Timing("ours", [1, 2, 30])]
    assert "| 2.000 | 1.000–30.000 | 1.50x |" in list(table.lines(Benchmark("work", []), 1, timings))[1]


def test_the_fastest_peer_counts():
    timings = [Timing("slow", [8]), Timing("absent", absent="no"), Timing("fast", [4]), Timing("ours", [2])]
    assert "| 2.00x |" in list(table.lines(Benchmark("work", [], peers=3), 1, timings))[3]


def test_a_side_that_dies_is_named():
    with pytest.raises(CheckFailed, match="broken stopped"):
        run_benchmark(Benchmark("work", [Side("broken", "json:no_such_function")]), 1, 1)


def test_the_command_runs_a_row_and_refuses_an_unknown_one(tmp_path, capsys):
    assert main(["rows=machine", "only=Matrix", "threads=1", "rounds=1", f"out={tmp_path}"]) == 0
    assert "17.2 GFLOP" in capsys.readouterr().out
    assert json.loads(Path(tmp_path, "results.json").read_text())["results"][0]["threads"] == 1
    assert main(["rows=machin"]) == 2
    assert "machine" in capsys.readouterr().err
