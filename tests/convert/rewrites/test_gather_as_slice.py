import numpy as np
import pytest

from tests.support.convert import graph, noise
from voxkiln.convert.rewriter import Rewriter
from voxkiln.convert.rewrites.gather_as_slice import GatherAsSlice


@pytest.mark.parametrize("index", [0, 2, -1, -2])
def test_one_index_becomes_a_slice(index):
    model = graph(f"g (float[2,3,4] x) => (float[2,4] y) <int64 i = {{{index}}}> {{ y = Gather<axis=1>(x, i) }}")
    work = Rewriter("g", model, [{"x": noise(2, 3, 4)}])
    assert work.apply(GatherAsSlice()).snr_db == 300
    assert [node.op_type for node in work.model.graph] == ["Slice", "Squeeze"]


def test_a_list_of_indices_is_left_alone():
    model = graph("g (float[2,3] x) => (float[2,1] y) <int64[1] i = {1}> { y = Gather<axis=1>(x, i) }")
    assert (
        Rewriter("g", model, [{"x": np.ones((2, 3), np.float32)}]).apply(GatherAsSlice(), expected=False).matches == 0
    )
