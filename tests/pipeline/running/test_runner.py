"""The stage runner, on stages that only copy text."""

from pathlib import Path

import pytest

from voxkiln.export.plan import Plan, Stage
from voxkiln.pipeline.running import runner
from voxkiln.pipeline.running.cache import Cache
from voxkiln.runtime.options import ExistingPath, Options
from voxkiln.runtime.verification.checks import Check, write_checks

calls = []


class CopyOptions(Options):
    file: ExistingPath
    suffix: str = ""


def copy(options, out):
    calls.append("copy")
    (out / "text").write_text(options.file.read_text().strip())
    if options.suffix == "crash":
        raise RuntimeError("killed")
    if options.suffix == "unproven":
        write_checks(out, [Check("probe", "cpu", "not_run")])


def shout(options, out, source):
    calls.append("shout")
    (out / "text").write_text((source / "text").read_text().upper())


@pytest.fixture
def run(tmp_path):
    (tmp_path / "in.txt").write_text("hello")

    def run(suffix="", **declared):
        plan = Plan("test", tmp_path / "out")
        copied = plan.add(Stage("copy", **declared)).runs(copy, CopyOptions(file=tmp_path / "in.txt", suffix=suffix))
        plan.add(Stage("shout")).runs(shout, Options(), source=copied)
        calls.clear()
        cache = Cache(tmp_path / "cache")
        with cache.workspace() as workspace:
            return runner.run_stages(plan.until(None), cache, workspace)

    return run


def test_a_second_run_does_nothing(run):
    assert (run()["shout"] / "text").read_text() == "HELLO"
    assert (run()["shout"] / "text").read_text() == "HELLO"
    assert calls == []


def test_changed_content_runs_again(run, tmp_path):
    run()
    (tmp_path / "in.txt").write_text("jello")
    assert (run()["shout"] / "text").read_text() == "JELLO"


def test_a_stage_whose_input_came_out_the_same_is_skipped(run):
    run()
    run(suffix="other")
    assert calls == ["copy"]


@pytest.mark.parametrize("changed", ["code", "library"])
def test_other_code_or_libraries_run_again(run, monkeypatch, changed):
    run()
    if changed == "code":
        monkeypatch.setattr(runner, "code_version", lambda: "edited")
    else:
        monkeypatch.setattr("voxkiln.runtime.extras._installed", lambda library: "99")
    run()
    assert calls == ["copy", "shout"]


def test_a_damaged_entry_is_made_again(run):
    (run()["shout"] / "text").write_text("HELLX")
    assert (run()["shout"] / "text").read_text() == "HELLO"


def test_a_crash_stores_nothing_and_keeps_the_last_result(run, tmp_path):
    run()
    for _ in range(2):
        with pytest.raises(RuntimeError):
            run(suffix="crash")
    assert not list(Path(tmp_path / "cache" / "work").iterdir())
    run()
    assert calls == []


def test_checks_that_did_not_run_get_another_turn(run):
    run(suffix="unproven", cache="passed")
    run(suffix="unproven", cache="passed")
    assert calls == ["copy"]
