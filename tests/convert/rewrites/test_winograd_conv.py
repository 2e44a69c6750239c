import numpy as np
import pytest

from tests.support.convert import graph, noise, operators, run
from voxkiln.convert.fast_paths import speed_up
from voxkiln.convert.graphs import serialise
from voxkiln.runtime.audio.measures import snr_db
from voxkiln.runtime.native.toom_cook import transform

C = 64


def fast(text, sample, **weights):
    model = graph(text, **weights)
    return model, *speed_up("graph", model, [sample])


def assert_same(model, quick, least_db=100, **inputs):
    assert snr_db(run(model, **inputs), run(quick, **inputs)) > least_db


@pytest.mark.parametrize("taps", [2, 3, 5, 7, 11])
def test_every_transform_is_a_correlation_that_magnifies_rounding_little(taps):
    for outputs in range(2, 34 - taps):
        matrices, kernel, signal = transform(taps, outputs), noise(taps), noise(taps + outputs - 1, seed=1)
        result = matrices.combine @ ((matrices.kernel @ kernel) * (matrices.spread @ signal))
        np.testing.assert_allclose(result, np.correlate(signal, kernel), atol=1e-5)
        sizes = np.linalg.norm(matrices.spread, axis=1) * np.linalg.norm(matrices.kernel, axis=1)
        assert (matrices.combine**2 @ sizes**2).mean() / taps < 30


@pytest.mark.parametrize(
    ("node", "taps"),
    [
        ("Conv <pads=[5,5]>", 11),
        ("Conv <pads=[36,36], dilations=[12]>", 7),
        ("Conv <pads=[4,0], dilations=[2]>", 3),
        ("ConvTranspose <pads=[4,4], strides=[8]>", 16),
        ("ConvTranspose <pads=[6,6], strides=[11]>", 23),
        ("ConvTranspose <pads=[0,1], strides=[3], output_padding=[2]>", 7),
        ("ConvTranspose <strides=[4]>", 4),
    ],
)
def test_one_layer_at_any_length_and_batch(node, taps):
    text = f"g (float[B,{C},T] x) => (float[B,{C},U] y) {{ y = {node} (x, w, b) }}"
    model, quick, matches = fast(text, {"x": noise(1, C, 300)}, w=noise(C, C, taps), b=noise(C))
    assert matches == {"winograd_conv": 1}
    assert not {"Conv", "ConvTranspose"} & set(operators(quick))
    for batch, length in ((1, 1), (1, 2), (3, 43), (1, 44), (2, 144)):
        assert_same(model, quick, x=noise(batch, C, length))


def test_a_long_stride_does_not_grow_the_file():
    """This is the shape of a source-filter decoder's inverse Fourier transform."""
    text = f"g (float[B,{C},T] x) => (float[B,1,U] y) {{ y = ConvTranspose <pads=[576,576], strides=[128]> (x, w) }}"
    model, quick, matches = fast(text, {"x": noise(1, C, 300)}, w=noise(C, 1, 1280))
    assert matches == {"winograd_conv": 1} and len(serialise(quick)) < 1.1 * len(serialise(model))
    assert_same(model, quick, x=noise(1, C, 50))


def test_a_gated_and_masked_chain_stays_in_rows():
    text = f"""g (float[B,{C},T] x, float[B,1,T] mask, float[B,{2 * C},1] speaker) => (float[B,{C},T] y) {{
        wide = Conv <pads=[2,2]> (x, w1)
        steered = Add(wide, speaker)
        signal, gate = Split <axis=1, num_outputs=2> (steered)
        squashed = Tanh(signal)
        opened = Sigmoid(gate)
        gated = Mul(squashed, opened)
        mixed = Conv(gated, w2, b)
        total = Add(x, mixed)
        masked = Mul(total, mask)
        last = Conv <pads=[3,3], dilations=[3]> (masked, w3, b)
        y = Add(last, masked)
    }}"""

    def inputs(batch, length):
        mask = (noise(batch, 1, length) > 0).astype(np.float32)
        return {"x": noise(batch, C, length), "mask": mask, "speaker": noise(batch, 2 * C, 1)}

    weights = {"w1": noise(2 * C, C, 5) / 20, "w2": noise(C, C, 1), "w3": noise(C, C, 3), "b": noise(C)}
    model, quick, _ = fast(text, inputs(1, 100), **weights)
    assert all(node.outputs[0].shape[1] == "rows_batch" for node in quick.graph if node.op_type in ("Tanh", "Sigmoid"))
    assert_same(model, quick, **inputs(3, 37))


SNAKE = f"""g (float[1,{C},T] x, float[1,{C},1] scale, float[1,{C},1] shift) => (float[1,{C},T] y) {{
    h = Conv <pads=[1,1]> (x, w, b)
    mean = ReduceMean(h, time)
    centred = Sub(h, mean)
    squares = Mul(centred, centred)
    variance = ReduceMean(squares, time)
    safe = Add(variance, epsilon)
    deviation = Sqrt(safe)
    normal = Div(centred, deviation)
    scaled = Mul(scale, normal)
    styled = Add(scaled, shift)
    angle = Mul(alpha, styled)
    sine = Sin(angle)
    square = Pow(sine, two)
    ripple = Mul(inverse, square)
    snake = Add(styled, ripple)
    y = Conv <pads=[3,3], dilations=[3]> (snake, w, b)
}}"""


@pytest.mark.parametrize(("inverse_times", "snakes"), [(1, 1), (1.1, 0)])
def test_a_styled_snake_between_convolutions(inverse_times, snakes):
    alpha, style = np.exp(noise(1, C, 1) / 2), {"scale": noise(1, C, 1, seed=1), "shift": noise(1, C, 1, seed=2)}
    small = {"time": np.array([2]), "epsilon": np.float32(1e-5), "two": np.float32(2)}
    weights = {"w": noise(C, C, 3), "b": noise(C), "alpha": alpha, "inverse": inverse_times / alpha, **small}
    model, quick, matches = fast(SNAKE, {"x": noise(1, C, 200), **style}, **weights)
    assert (matches["fuse_instance_norm"], matches.get("cosine_snake", 0), matches["winograd_conv"]) == (1, snakes, 2)
    assert not {"InstanceNormalization", "ReduceMean"} & set(operators(quick))
    assert_same(model, quick, x=noise(1, C, 31), **style)


def test_narrow_layers_become_one_chain_of_images():
    text = """g (float[B,16,T] x) => (float[B,1,T] y) {
        leaked = LeakyRelu <alpha=0.1> (x)
        first = Conv <pads=[6,6], dilations=[3]> (leaked, w1)
        total = Add(x, first)
        mean = Div(total, three)
        y = Conv <pads=[3,3]> (mean, w2)
    }"""
    weights = {"w1": noise(16, 16, 5), "w2": noise(1, 16, 7), "three": np.float32(3)}
    model, quick, matches = fast(text, {"x": noise(1, 16, 50)}, **weights)
    assert matches == {"narrow_conv_2d": 2}
    assert operators(quick).count("Squeeze") == 1
    assert_same(model, quick, x=noise(2, 16, 9))


def test_what_is_rounded_afterwards_is_left_alone():
    text = f"g (float[1,{C},T] x) => (float[1,{C},T] y) {{ h = Conv <pads=[1,1]> (x, w) y = Ceil(h) }}"
    assert fast(text, {"x": noise(1, C, 20)}, w=noise(C, C, 3))[2] == {}


def test_a_layer_that_shortens_the_signal_is_refused(capsys):
    text = f"g (float[1,{C},T] x) => (float[1,{C},U] y) {{ y = Conv(x, w) }}"
    assert fast(text, {"x": noise(1, C, 20)}, w=noise(C, C, 3))[2] == {}
    assert "does not keep the length" in capsys.readouterr().err
