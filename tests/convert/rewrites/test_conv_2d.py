import numpy as np
import pytest

from tests.support.convert import graph, noise, operators, run
from voxkiln.convert.rewriter import Rewriter
from voxkiln.convert.rewrites.conv_2d import Conv1dAs2d
from voxkiln.runtime.errors import InputError

X = noise(2, 4, 30)
PLAIN = "g (float[2,4,N] x) => (float[2,4,M] y) { y = Conv %s (x, w, b) }"


@pytest.mark.parametrize(
    ("attributes", "channels"),
    [
        ("", 4),
        ("<pads=[3,1], strides=[2], kernel_shape=[5]>", 4),
        ("<dilations=[3], group=4>", 1),
        ('<auto_pad="SAME_UPPER">', 4),
    ],
)
def test_keeps_the_result_at_another_length(attributes, channels):
    model = graph(PLAIN % attributes, w=noise(4, channels, 5), b=noise(4))
    work = Rewriter("conv", model, [{"x": X}])
    work.apply(Conv1dAs2d())
    assert operators(work.model) == ["Unsqueeze", "Conv", "Squeeze"]
    assert work.model.graph[1].inputs[1].shape == [4, channels, 1, 5]
    np.testing.assert_allclose(run(work.model, x=X[..., :17]), run(model, x=X[..., :17]), atol=1e-5)


def test_a_weight_that_is_an_input_is_reshaped_in_the_graph():
    model = graph("g (float[2,4,N] x, float[4,4,3] w) => (float[2,4,M] y) { y = Conv(x, w) }")
    work = Rewriter("conv", model, [{"x": X, "w": noise(4, 4, 3)}])
    assert work.apply(Conv1dAs2d()).snr_db > 120


def test_2d_convolutions_are_no_match_and_old_opsets_are_refused():
    image = graph("g (float[1,1,4,4] x) => (float[1,1,2,2] y) { y = Conv(x, w) }", w=noise(1, 1, 3, 3))
    assert Rewriter("conv", image, [{}]).apply(Conv1dAs2d(), expected=False).matches == 0
    with pytest.raises(InputError, match="opset 11"):
        Rewriter("conv", graph(PLAIN % "", 11, w=noise(4, 4, 5), b=noise(4)), [{}]).apply(Conv1dAs2d())
