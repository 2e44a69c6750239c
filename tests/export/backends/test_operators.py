import pytest

from tests.support.convert import graph, noise
from voxkiln.export.backends.pulsar2.operators import LISTED, operator_faults


def faults(body, shape="1,2,3,4", allowed=()):
    model = graph(f"g (float[{shape}] x) => (float[1] y) {{ y = {body} }}", w=noise(3), one=1, row=[1])
    return list(operator_faults(model, allowed))


@pytest.mark.parametrize(
    ("body", "fault"),
    [
        ("Reciprocal(x)", "not on the AX650 list"),
        ("Erf(x)", "wrong values"),
        ('Pad <mode="edge"> (x, row)', "mode=edge"),
        ("Pad(x, row, , row)", "axes input"),
        ('Conv <auto_pad="SAME_UPPER"> (x, w)', "auto_pad=SAME_UPPER"),
        ("ConvTranspose <dilations=[1,2]> (x, w)", "dilations"),
        ("ConvTranspose <output_padding=[1]> (x, w)", "output_padding"),
        ("Cast <to=7> (x)", "to=7"),
        ("Gemm <alpha=0.5> (x, w)", "alpha=0.5"),
        ("AveragePool <kernel_shape=[2,2]> (x)", "count_include_pad=0"),
        ("LayerNormalization <axis=1> (x, w)", "last axis"),
        ("Gather(x, one)", "rank 0"),
        ("Pow(x, w)", "one constant"),
        ("PRelu(x, w)", "slope"),
        ("Resize(x, , w)", "round_prefer_ceil"),
    ],
)
def test_each_fault_names_its_node(body, fault):
    [found] = faults(body)
    assert "node y_node" in found and fault in found


@pytest.mark.parametrize(
    "body",
    [
        "Gemm <alpha=1.0> (x, w)",
        "LayerNormalization <axis=3> (x, w)",
        "Gather(x, row)",
        "Cast <to=1> (x)",
        "Pow(x, one)",
    ],
)
def test_what_is_within_the_limits_passes(body):
    assert faults(body) == []


def test_shapes_have_to_be_fixed_and_operators_can_be_let_through():
    assert faults("Neg(x)", "N", allowed=["Neg"]) == ["x has no fixed shape"]
    assert len(LISTED) == 92
