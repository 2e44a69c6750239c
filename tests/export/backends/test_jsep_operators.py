"""Supertonic has two operators that onnxruntime-web's JSEP would leave on the CPU."""

import numpy as np

from tests.support.convert import graph, noise, operators, run
from voxkiln.convert.rewriter import Rewriter
from voxkiln.export.backends.webgpu.graphs import rewrite


def test_a_graph_for_webgpu_loses_its_softplus_and_keeps_its_values():
    grid = np.concatenate([np.linspace(-30, 30, 4001), [-1e4, 1e4]]).astype(np.float32)
    rewrite(work := Rewriter("mish", graph("g (float[N] x) => (float[N] y) { y = Softplus(x) }"), [{"x": grid}]))
    assert "Softplus" not in operators(work.model)
    np.testing.assert_allclose(run(work.model, x=grid), np.logaddexp(0, grid), rtol=1e-6, atol=2e-7)


def test_a_graph_for_webgpu_loses_its_prelu_and_keeps_its_values():
    x, slope = noise(1, 3, 50), np.float32([[0.25], [-1], [2]])
    model = graph("g (float[1,3,N] x) => (float[1,3,N] y) { y = PRelu(x, slope) }", slope=slope)
    rewrite(work := Rewriter("head", model, [{"x": x}]))
    assert "PRelu" not in operators(work.model)
    np.testing.assert_array_equal(run(work.model, x=x), np.where(x < 0, slope * x, x))
