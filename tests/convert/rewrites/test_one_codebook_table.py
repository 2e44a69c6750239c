import numpy as np
import pytest

from tests.support.convert import graph, noise, operators, run
from voxkiln.convert.rewriter import Rewriter
from voxkiln.convert.rewrites.one_codebook_table import OneCodebookTable
from voxkiln.runtime import InputError

WEIGHTS = {"t0": noise(5, 3), "t1": noise(7, 3, seed=1), "w": noise(3, 3, seed=2), "b": noise(3, seed=3)}
CODES = np.array([[[0, 4, 2], [6, 0, 3]]])


def quantiser(rows=2, ending="y = Relu(projected)"):
    text = f"""g (int64[1,{rows},T] codes) => (float[1,T,3] y) {{
        first = Gather<axis=1>(codes, zero)
        second = Gather<axis=1>(codes, one)
        coarse = Gather(t0, first)
        fine = Gather(t1, second)
        turned = MatMul(fine, w)
        shifted = Add(b, turned)
        total = Add(shifted, coarse)
        projected = MatMul(total, w)
        {ending}
    }}"""
    return graph(text, zero=np.int64(0), one=np.int64(1), **WEIGHTS)


def test_tables_of_different_sizes_and_the_layers_after_them_become_one_lookup():
    rewriter = Rewriter("g", quantiser(), [{"codes": CODES}])
    assert rewriter.apply(OneCodebookTable()).matches == 1
    assert operators(rewriter.model) == ["Cast", "Add", "Gather", "ReduceSum", "Relu"]
    t0, t1, w, b = WEIGHTS.values()
    expected = (t0[CODES[:, 0]] + t1[CODES[:, 1]] @ w + b) @ w
    np.testing.assert_allclose(run(rewriter.model, codes=CODES), expected.clip(0), atol=1e-5)


def test_a_sum_that_is_also_read_halfway_keeps_both_values():
    rewriter = Rewriter("g", quantiser(ending="y = Mul(projected, total)"), [{"codes": CODES}])
    assert rewriter.apply(OneCodebookTable()).matches == 2


def test_codes_with_an_unread_row_are_refused():
    with pytest.raises(InputError, match="every row"):
        Rewriter("g", quantiser(rows=3), [{"codes": CODES[:, [0, 1, 1]]}]).apply(OneCodebookTable())
