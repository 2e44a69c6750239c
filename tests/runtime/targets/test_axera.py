"""The axera target, against a fake axengine. No card runs here."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.support.convert import graph, noise
from voxkiln.convert.graphs import serialise
from voxkiln.runtime.errors import CheckFailed, InputError, TargetUnavailable
from voxkiln.runtime.placement import Placement
from voxkiln.runtime.targets.axera import Axera


@pytest.fixture
def model(tmp_path):
    (tmp_path / "net.axmodel").write_bytes(serialise(graph("g (float[2,3] x) => (float[2,3] y) { y = Sin(x) }")))
    return tmp_path / "net.axmodel"


def test_runs_from_any_thread_and_keeps_standard_output_clean(fake_axengine, model, capsys):
    session, x = Axera().open(model), np.asfortranarray(noise(2, 3))
    with ThreadPoolExecutor() as pool:
        np.testing.assert_allclose(pool.submit(session.run, {"x": x}).result()["y"], np.sin(x), atol=1e-6)
    assert capsys.readouterr().out == ""


def test_wrong_tensors_and_wrong_files_are_refused(fake_axengine, model):
    with pytest.raises(InputError, match="is given float64"):
        Axera().open(model).run({"x": np.zeros((2, 3))})
    with pytest.raises(InputError, match=r"only run \.axmodel"):
        Axera().open(model.with_suffix(".onnx"))
    model.write_bytes(b"cut short")
    with pytest.raises(CheckFailed, match="could not load"):
        Axera().open(model)


def test_no_wheel_says_where_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "axengine", None)
    with pytest.raises(TargetUnavailable, match="pyaxengine/releases"):
        Axera()


def test_a_driver_with_no_card_is_unavailable_rather_than_failed(fake_axengine, model, monkeypatch):
    monkeypatch.setattr(fake_axengine, "cards", 0)
    with pytest.raises(TargetUnavailable, match="no card"):
        Axera().open(model)


@pytest.mark.parametrize(("provider", "unloads"), [("AXCLRTExecutionProvider", 1), ("AxEngineExecutionProvider", 0)])
def test_closing_frees_a_cards_memory_and_leaves_a_board_to_free_its_own(
    fake_axengine, model, monkeypatch, provider, unloads
):
    monkeypatch.setattr(fake_axengine, "provider", provider)
    (target := Axera()).open(model)
    target.close()
    target.close()
    assert fake_axengine.sessions[-1].unloads == unloads


def test_a_target_that_started_is_closed_when_a_later_one_does_not(fake_axengine, monkeypatch, tmp_path):
    closed = []
    monkeypatch.setattr(Axera, "close", lambda self: closed.append(self))
    with pytest.raises(TargetUnavailable):
        Placement("axera,vocoder=pulsar2", "cpu", {"pulsar2": str(tmp_path / "absent")}).start()
    assert len(closed) == 1
