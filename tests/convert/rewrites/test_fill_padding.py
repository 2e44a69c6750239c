import numpy as np
import pytest

from tests.support.convert import graph, noise, run
from voxkiln.convert.rewriter import Rewriter
from voxkiln.convert.rewrites.fill_padding import FillPadding
from voxkiln.runtime.errors import CheckFailed, InputError

BUFFER = 12
TWO_LAYERS = """g (float[1,3,N] x) => (float[1,3,M] y) {
    a = Pad <mode="edge"> (x, pads)  b = Conv(a, w)  c = Pad <mode="%s"> (b, pads)  y = Conv(c, w) }"""


def lay_out(inputs):
    length = inputs["x"].shape[-1]
    return {
        "x": np.pad(inputs["x"], [(0, 0), (0, 0), (0, BUFFER - length)], constant_values=7),
        "mask": np.float32(np.arange(BUFFER) < length)[None, None],
        "last": np.float32(np.arange(BUFFER) == length - 1)[:, None],
    }


def rewriter(second_mode="edge", pads=(0, 0, 2, 0, 0, 2)):
    return Rewriter("net", graph(TWO_LAYERS % second_mode, pads=pads, w=noise(3, 3, 5)), [{"x": noise(1, 3, 6)}])


@pytest.mark.parametrize("length", [1, 5, 11, 12])
def test_content_in_a_longer_buffer_gives_what_it_gives_alone(length):
    work, x = rewriter(), noise(1, 3, length, seed=1)
    expected = run(work.model, x=x)
    assert work.apply(FillPadding("mask", "last", lay_out)).matches == 2
    np.testing.assert_allclose(run(work.model, **lay_out({"x": x}))[..., :length], expected, atol=1e-4)


def test_padding_that_it_cannot_mend_is_named():
    with pytest.raises(CheckFailed, match="diverges is Pad node c_node"):
        rewriter("constant").apply(FillPadding("mask", "last", lay_out))


def test_other_axes_are_refused():
    with pytest.raises(InputError, match="does not pad the last axis alone"):
        rewriter(pads=(1, 0, 2, 0, 0, 2)).apply(FillPadding("mask", "last", lay_out))
