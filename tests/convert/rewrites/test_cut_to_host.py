import numpy as np
import pytest

from tests.support.convert import graph, noise, operators, run
from voxkiln.convert.graphs import names
from voxkiln.convert.rewriter import Rewriter
from voxkiln.convert.rewrites.cut_to_host import CutToHost
from voxkiln.runtime.errors import CheckFailed, InputError

X, T = noise(8), noise(8, seed=1)


def rewriter():
    text = """g (float[N] x, float[N] t) => (float[N] y) {
        s = Sin(t)  again = Sin(t)  c = Cos(t)  a = Mul(x, s)  b = Add(a, again)  y = Mul(b, c) }"""
    return Rewriter("net", graph(text), [{"x": X, "t": T}])


def test_the_host_and_the_rest_together_give_the_inner_value():
    work, cut = rewriter(), CutToHost({"table": ["s", "again"]}, {"result": "b"})
    assert work.apply(cut).matches == 3
    assert (names(work.model.graph.inputs), operators(work.model)) == (["x", "table"], ["Mul", "Add"])
    assert (names(cut.host.graph.inputs), operators(cut.host)) == (["t"], ["Sin"])
    np.testing.assert_allclose(run(work.model, x=X, table=run(cut.host, t=T)), (X + 1) * np.sin(T), atol=1e-6)


def test_merging_values_that_differ_is_caught():
    with pytest.raises(CheckFailed, match="diverges is Mul node y_node"):
        rewriter().apply(CutToHost({"table": ["s", "c"]}))


@pytest.mark.parametrize(("inputs", "reason"), [({"new": ["q"]}, "q: .* no such value"), ({"a": ["s"]}, "already has")])
def test_bad_names_are_refused(inputs, reason):
    with pytest.raises(InputError, match=reason):
        rewriter().apply(CutToHost(inputs))
