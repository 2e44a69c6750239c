"""ONNX's reference evaluator really computes in fp16, where ONNX Runtime's CPU provider widens to fp32."""

import numpy as np
import onnx
import onnx_ir as ir
import pytest
from onnx.reference import ReferenceEvaluator

from tests.support.convert import graph, noise, operators
from voxkiln.quantize.fp16 import to_fp16
from voxkiln.runtime.errors import CheckFailed

RMS_NORM = """g (float[N,16] x) => (float[N,16] y) {
    two = Constant<value = float {2}>()
    squares = Pow(x, two)
    mean = ReduceMean<axes=[1]>(squares)
    guarded = Add(mean, epsilon)
    root = Sqrt(guarded)
    normed = Div(x, root)
    y = MatMul(normed, w)
}"""


def evaluate(model, **inputs):
    proto = ir.to_proto(model)
    onnx.checker.check_model(proto, full_check=True)
    with np.errstate(over="ignore"):
        return ReferenceEvaluator(proto).run(None, inputs)


def norm():
    return graph(RMS_NORM, 17, epsilon=np.float32(1e-6), w=noise(16, 16))


def test_an_outlier_of_8000_survives_and_would_not_without_protection():
    x = noise(3, 16)
    x[:, 0] = 8000
    [expected] = evaluate(norm(), x=x)
    [protected] = evaluate(to_fp16(norm()), x=x.astype(np.float16))
    [unprotected] = evaluate(to_fp16(norm(), sensitive=()), x=x.astype(np.float16))
    assert protected.dtype == np.float16
    assert np.abs(protected - expected).max() < 0.02
    assert np.abs(unprotected - expected).max() > 1


def test_a_protected_stretch_is_cast_only_at_its_ends_and_the_original_is_unchanged():
    model = norm()
    half = to_fp16(model)
    assert operators(half) == ["Cast", "Pow", "ReduceMean", "Add", "Sqrt", "Cast", "Div", "MatMul"]
    assert half.graph.initializers["w"].const_value.dtype == ir.DataType.FLOAT16
    assert model.graph.initializers["w"].const_value.dtype == ir.DataType.FLOAT


def test_a_wide_value_with_two_readers_never_passes_through_fp16():
    text = """g (float[N] x) => (float[N] y) {
        squares = Pow(x, two)
        root = Sqrt(squares)
        logarithm = Log(squares)
        sum = Add(root, logarithm)
        y = Mul(sum, two)
    }"""
    [y] = evaluate(to_fp16(graph(text, two=np.float32(2))), x=np.array([1000], np.float16))
    assert y == pytest.approx(2 * (1000 + np.log(1e6)), rel=1e-3)


def test_casts_to_float_and_outputs_that_are_read_again_keep_working():
    text = """g (int32[N] n) => (float[N] shares, float[N] roots) {
        x = Cast<to=1>(n)
        halves = Mul(x, half)
        shares = Softmax(halves)
        roots = Sqrt(shares)
    }"""
    shares, roots = evaluate(to_fp16(graph(text, half=np.float32(0.5))), n=np.array([3, 3, 3, 3], np.int32))
    assert (shares.tolist(), roots.tolist()) == ([0.25] * 4, [0.5] * 4)


def test_a_weight_beyond_fp16_is_named_not_clamped():
    model = graph("g (float[N] x) => (float[N] y) { y = Mul(x, gain) }", gain=np.float32(7e4))
    with pytest.raises(CheckFailed, match="gain reaches 70000"):
        to_fp16(model)
