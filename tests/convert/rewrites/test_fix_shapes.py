import numpy as np
import pytest

from tests.support.convert import graph, noise, operators, run
from voxkiln.convert.graphs import names
from voxkiln.convert.rewriter import Rewriter
from voxkiln.convert.rewrites.fix_shapes import FixShapes
from voxkiln.runtime.errors import InputError

X = noise(2, 6)


def rewriter():
    text = "g (float[2,N] x, float[A,B] like) => (float[A,B] y) { s = Shape(like)  r = Reshape(x, s)  y = Sin(r) }"
    return Rewriter("net", graph(text), [{"x": X, "like": noise(3, 4)}])


def test_shape_arithmetic_is_folded_away():
    work = rewriter()
    assert work.apply(FixShapes(work.samples[0])).matches == 2
    assert (names(work.model.graph.inputs), operators(work.model)) == (["x"], ["Reshape", "Sin"])
    assert work.model.graph.outputs[0].shape == [3, 4]
    np.testing.assert_allclose(run(work.model, x=X), np.sin(X).reshape(3, 4), atol=1e-6)


@pytest.mark.parametrize(
    ("shapes", "reason"),
    [({"x": (2, 6)}, "like: no shape"), ({"x": (3, 4), "like": (3, 4)}, r"x: it is declared as \[2,N\]")],
)
def test_missing_and_impossible_shapes_are_refused(shapes, reason):
    with pytest.raises(InputError, match=reason):
        rewriter().apply(FixShapes({name: noise(*shape) for name, shape in shapes.items()}))
