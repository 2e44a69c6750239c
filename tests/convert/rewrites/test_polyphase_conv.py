import numpy as np
import pytest
import torch
from hypothesis import assume, given
from hypothesis import strategies as st

from tests.support.convert import graph, noise, operators, run
from voxkiln.convert.rewriter import Rewriter
from voxkiln.convert.rewrites.polyphase_conv import PolyphaseConv
from voxkiln.runtime import InputError


def transposed(attributes, weight, bias=None):
    weights = {"w": weight} if bias is None else {"w": weight, "b": bias}
    text = f"g (float[N,4,L] x) => (float[N,C,M] y) {{ y = ConvTranspose<{attributes}>(x, {', '.join(weights)}) }}"
    return graph(text, **weights)


@given(st.integers(1, 8), st.integers(1, 17), st.integers(0, 4), st.integers(0, 7), st.integers(1, 9), st.booleans())
def test_it_equals_torch_at_every_sample(stride, kernel, pad, extra, length, biased):
    extra %= stride
    assume((length - 1) * stride + kernel > 2 * pad)
    weight, bias, x = noise(4, 3, kernel), noise(3, seed=1) if biased else None, noise(2, 4, length, seed=2)
    model = transposed(f"strides=[{stride}], pads=[{pad},{pad}], output_padding=[{extra}]", weight, bias)
    assert PolyphaseConv().edit(model).count == 1
    tensors = [None if array is None else torch.from_numpy(array) for array in (x, weight, bias)]
    expected = torch.nn.functional.conv_transpose1d(*tensors, stride, pad, extra).numpy()
    np.testing.assert_allclose(run(model, x=x), expected, atol=1e-5, strict=True)


def test_uneven_padding_needs_no_more_weights_than_before():
    rewriter = Rewriter("g", transposed("strides=[3], pads=[2,1]", noise(4, 3, 6)), [{"x": noise(1, 4, 5)}])
    rewriter.apply(PolyphaseConv())
    assert "ConvTranspose" not in operators(rewriter.model)
    assert max(value.const_value.size for value in rewriter.model.graph.initializers.values()) == 4 * 3 * 6


@pytest.mark.parametrize("groups", [2, 4])
def test_groups_stay_apart(groups):
    model, sample = transposed(f"strides=[2], pads=[1,0], group={groups}", noise(4, 3, 3)), {"x": noise(1, 4, 5)}
    assert Rewriter("g", model, [sample]).apply(PolyphaseConv()).snr_db > 100


@pytest.mark.parametrize(
    ("attributes", "reason"),
    [("dilations=[2]", "dilated"), ('auto_pad="SAME_UPPER"', "padding")],
)
def test_other_forms_are_refused_with_a_reason(attributes, reason):
    with pytest.raises(InputError, match=reason):
        Rewriter("g", transposed(attributes, noise(4, 3, 6)), [{"x": noise(1, 4, 5)}]).apply(PolyphaseConv())
