import numpy as np
import pytest

from tests.support.convert import graph, noise, operators, run
from voxkiln.convert.rewriter import Rewriter
from voxkiln.convert.rewrites.edge_pad import EdgePadAsConcat
from voxkiln.runtime.errors import InputError

X = noise(2, 3, 4)


def padding(arguments="x, pads", mode="edge", **weights):
    text = f'g (float[2,3,N] x) => (float[A,B,C] y) {{ y = Pad <mode="{mode}"> ({arguments}) }}'
    return Rewriter("pad", graph(text, **weights), [{"x": X}])


@pytest.mark.parametrize("pads", [[0, 0, 2, 0, 0, 2], [0, 0, 9, 0, 0, 0], [1, 0, 0, 0, 2, 3], [0] * 6])
def test_equals_numpy(pads):
    work = padding(pads=pads)
    work.apply(EdgePadAsConcat())
    assert "Pad" not in operators(work.model)
    assert np.array_equal(run(work.model, x=X), np.pad(X, list(zip(pads[:3], pads[3:], strict=True)), "edge"))


@pytest.mark.parametrize("axis", [1, -2])
def test_listed_axes(axis):
    work = padding("x, pads, , axes", pads=[1, 2], axes=[axis])
    work.apply(EdgePadAsConcat())
    assert np.array_equal(run(work.model, x=X), np.pad(X, [(0, 0), (1, 2), (0, 0)], "edge"))


def test_cropping_is_refused_and_other_modes_are_left_alone():
    with pytest.raises(InputError, match="y_node: it also crops"):
        padding(pads=[0, 0, -1, 0, 0, 2]).apply(EdgePadAsConcat())
    outcome = padding(mode="reflect", pads=[0, 0, 1, 0, 0, 1]).apply(EdgePadAsConcat(), expected=False)
    assert (outcome.matches, outcome.refusals) == (0, ())
