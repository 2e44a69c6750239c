"""The names in docs/python.md."""

import json
import os

import hydra
import numpy as np
import onnx_ir as ir
import pytest

from tests.support.convert import graph, noise
from voxkiln.convert import REWRITES, apply_rewrites
from voxkiln.pipeline import build, evaluate
from voxkiln.quantize import quantize
from voxkiln.runtime import CheckFailed, InputError, TargetUnavailable, load

UNSCORED = {"whisper": None, "dnsmos": False, "distill_mos": False, "count": 1}


@pytest.mark.real
def test_one_process_builds_scores_and_speaks_twice(tiny_voice, tmp_path, capsys):
    environment = dict(os.environ)
    # As inside a Hydra program of the user's own.
    with hydra.initialize_config_dir(str(tmp_path), version_base="1.3"):
        for out in (tmp_path / "a", tmp_path / "b"):
            built = build("vits", source=tiny_voice, out=out, fast=False, require=["cpu"], eval=UNSCORED)
            assert (built.bundle, built.report, built.verdict) == (
                out / "bundle",
                out / "report.json",
                "verified on cpu",
            )
            scored = evaluate(built.bundle, out=out / "scores", **UNSCORED)
            assert (scored.bundle, scored.verdict) == (None, "scored")
            assert len(json.loads(scored.report.read_text())["results"][0]["sentences"]) == 1
            with load(built.bundle) as speaker:
                assert speaker.speak("Go on.").seconds > 0
    assert capsys.readouterr().out == "" and dict(os.environ) == environment


def test_a_build_that_stops_early_has_nothing_and_mistakes_raise(tiny_voice, tmp_path):
    stopped = build("vits", source=tiny_voice, out=tmp_path, until="fetch")
    assert (stopped.bundle, stopped.report, stopped.verdict) == (None, None, None)
    with pytest.raises(InputError, match=r"eval\.count"):
        build("vits", **{"eval.cuont": 1})
    with pytest.raises(TargetUnavailable):
        build("vits", source=tiny_voice, out=tmp_path, until="fetch", require="cpu")


@pytest.fixture
def model(tmp_path):
    text = """g (float[1,64,T] x) => (float[1,T,256] y) {
        a = Conv<pads=[2,2]>(x, kernel)  b = Erf(a)  c = Transpose<perm=[0,2,1]>(b)  y = MatMul(c, matrix) }"""
    ir.save(graph(text, kernel=noise(64, 64, 5) / 18, matrix=noise(64, 256, seed=1)), tmp_path / "mine.onnx")
    return tmp_path / "mine.onnx"


SAMPLES = [{"x": noise(1, 64, length, seed=length)} for length in (300, 41)]


def test_rewrites_of_a_users_model_come_with_their_comparison(model, tmp_path):
    fast = apply_rewrites(model, SAMPLES)
    assert "winograd_conv: 1 matched" in str(fast) and 65 < fast.snr_db["y"] < 300
    fast.save(tmp_path / "fast.onnx")
    assert "Conv" not in {node.op_type for node in ir.load(tmp_path / "fast.onnx").graph}
    assert "Erf" not in {node.op_type for node in apply_rewrites(fast.model, SAMPLES, ["tanh_erf"]).model.graph.node}
    with pytest.raises(CheckFailed, match="first node that diverges"):
        apply_rewrites(model, SAMPLES, ["tanh_erf"], smallest_snr_db=100)


@pytest.mark.parametrize("name", REWRITES)
def test_every_listed_rewrite_runs(model, name):
    assert apply_rewrites(model, SAMPLES[0], [name]).snr_db["y"] > 60


def test_each_precision_trades_size_for_error(model):
    half, quarter, computed = (quantize(model, SAMPLES, name) for name in ("fp16", "int8", "fp16-arithmetic"))
    assert half.bytes_after < 0.55 * half.bytes_before and quarter.bytes_after < 0.3 * quarter.bytes_before
    assert 25 < quarter.snr_db["y"] < 50 < computed.snr_db["y"] < half.snr_db["y"] < 100
    mixed = quantize(model, SAMPLES, "auto", smallest_snr_db=quarter.snr_db["y"] + 1)
    assert quarter.bytes_after < mixed.bytes_after < half.bytes_after
    with pytest.raises(CheckFailed, match="least allowed"):
        quantize(model, SAMPLES, "int8", smallest_snr_db=60)


def test_samples_that_could_prove_nothing_are_refused(model):
    with pytest.raises(InputError, match="each input: x"):
        quantize(model, {"z": np.zeros(1)}, "fp16")
    noisy = ir.to_proto(graph("g (float[4] x) => (float[4] y) { y = RandomNormalLike(x) }"))
    with pytest.raises(InputError, match="noise"):
        apply_rewrites(noisy, {"x": noise(4)})
