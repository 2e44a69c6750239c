import math

import numpy as np

from tests.support.convert import graph, operators, run
from voxkiln.convert.rewriter import Rewriter
from voxkiln.convert.rewrites.tanh_erf import TanhErf


def test_stays_within_its_stated_error_over_the_whole_line():
    grid = np.concatenate([np.linspace(-6, 6, 4001), [-1e30, 1e30]]).astype(np.float32)
    work = Rewriter("erf", graph("g (float[N] x) => (float[N] y) { y = Erf(x) }"), [{"x": grid}])
    assert work.apply(TanhErf()).matches == 1
    assert operators(work.model) == ["Clip", "Mul", "Mul", "Add", "Mul", "Tanh"]
    error = np.abs(run(work.model, x=grid) - [math.erf(u) for u in grid])
    assert 3.5e-4 < error.max() < 3.6e-4
