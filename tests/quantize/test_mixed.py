import numpy as np
import onnx_ir as ir
import pytest

from tests.support.convert import graph, noise, operators, run
from voxkiln.convert.fast_paths import speed_up
from voxkiln.convert.graphs import serialise
from voxkiln.quantize.forms import as_int8
from voxkiln.quantize.mixed import Mix, Search, uniform
from voxkiln.runtime.audio.measures import snr_db
from voxkiln.runtime.targets.cpu import Cpu

C = 128
INPUTS = {"x": noise(1, C, 200)}
# `spiky` has one huge weight in each row and column, which int8 cannot hold beside the rest. They cancel out of y.
TEXT = f"""g (float[1,{C},T] x) => (float[T,{C}] y) {{
    a = Conv <pads=[3,3]> (x, conv)
    flat = Squeeze(a, zero)
    b = Transpose(flat)
    c = Gemm <transB=1> (b, gemm, bias)
    d = MatMul(c, spiky)
    spikes = Mul(c, height)
    y = Sub(d, spikes)
}}"""


def network(opset=19):
    weights = {"conv": noise(C, C, 7) / 30, "gemm": noise(C, C, seed=1) / 11, "bias": noise(C), "zero": np.array([0])}
    spiky = noise(C, C, seed=2) / 11 + 30 * np.eye(C, dtype=np.float32)
    model = graph(TEXT, opset, **weights, spiky=spiky, height=np.float32(30))
    return speed_up("graph", model, [INPUTS])[0]


def judge_against(model):
    """Damage is the error's share of the amplitude."""
    expected = run(model, **INPUTS)

    class Trial:
        def __init__(self, candidate):
            self.graph = Cpu().open(serialise(candidate))

        def outputs(self):
            return [self.graph.run(INPUTS)]

        def damage(self, more_inputs=None):
            return 10 ** (-snr_db(expected, self.graph.run(INPUTS | (more_inputs or {}))["y"]) / 20)

    return Trial


@pytest.mark.parametrize("opset", [17, 20])
def test_the_sensitive_layer_stays_in_float_and_the_mix_keeps_to_the_budget(opset):
    model = network(opset)
    load_trial = judge_against(model)
    mix = Search(model, load_trial, budget=0.1).best("size")
    assert mix.storage == {"conv": "int8", "gemm": "int8", "spiky": "fp16"}
    assert mix.arithmetic.keys() == {"conv", "gemm"}
    assert [reason.endswith("over the budget") for reason in mix.reasons["spiky"]] == [True, True]
    reduced = mix.applied(model)
    assert operators(reduced).count("MatMulInteger") == 2
    assert 0.005 < load_trial(reduced).damage() <= 0.1
    other = noise(1, C, 33, seed=5) * 10
    assert snr_db(run(model, x=other), run(reduced, x=other)) > 20


def test_the_preference_decides_what_a_small_budget_buys():
    model = network()
    load_trial = judge_against(model)
    balance = Search(model, load_trial, 0.1).best("speed").arithmetic["gemm"]
    one_product = Mix(uniform(model, "fp16").storage, {"gemm": balance})
    budget = 1.01 * load_trial(one_product.applied(model)).damage()
    size, speed = (Search(model, load_trial, budget).best(prefer) for prefer in ("size", "speed"))
    assert len(size.arithmetic) < len(speed.arithmetic)
    assert list(size.storage.values()).count("int8") > list(speed.storage.values()).count("int8")


def test_no_budget_leaves_the_graph_as_it_was_and_tiles_get_no_int8_products():
    model = network()
    mix = Search(model, judge_against(model), 1e-9).best("speed")
    assert serialise(mix.applied(model)) == serialise(model.clone())
    mix = Search(model, judge_against(model), 0.1, tiled_from=["b"]).best("speed")
    assert mix.arithmetic.keys() == {"conv"}
    assert "tiles" in mix.reasons["gemm"][0]


def test_a_weight_that_fp16_cannot_hold_stays_fp32():
    text = "g (float[1,64] x) => (float[1,64] y) { h = MatMul(x, huge) y = MatMul(h, w) }"
    model = graph(text, huge=noise(64, 64) * 1e6, w=noise(64, 64))
    weights = uniform(model, "fp16").applied(model).graph.initializers
    assert (weights["huge"].dtype, weights["w"].dtype) == (ir.DataType.FLOAT, ir.DataType.FLOAT16)


@pytest.mark.parametrize("axis", [0, 1])
def test_int8_finds_the_axis_along_which_sizes_vary(axis):
    values = noise(64, 64) * np.expand_dims(np.logspace(-3, 0, 64, dtype=np.float32), 1 - axis)
    codes, scales = as_int8(values)
    assert scales.shape[axis] == 64
    assert snr_db(values, codes * scales) > 42
