import numpy as np
import onnx_ir as ir
import pytest

from tests.support import unavailable
from tests.support.convert import noise, run
from voxkiln.convert.graphs import serialise
from voxkiln.convert.writers import NewGraph
from voxkiln.quantize.fp16_layers import compute_in_fp16, harmless_in_fp16, rounded_convolution
from voxkiln.runtime.audio.measures import snr_db
from voxkiln.runtime.errors import TargetUnavailable
from voxkiln.runtime.targets.webgpu import WebGpu


def convolutions(*layers):
    """Each layer is a weight and a bias. The outputs are named y0, y1 and so on."""
    net = NewGraph("g", 17)
    x = net.input("x", ir.DataType.FLOAT, [1, layers[0][0].shape[1], "n"])
    for index, (weight, bias) in enumerate(layers):
        x = net.op("Conv", x, net.constant(weight), net.constant(bias), pads=[weight.shape[2] // 2] * 2)
        x.name = f"y{index}"
    net.output(x.name, x, [1, len(bias), "n"], ir.DataType.FLOAT)
    return net.model()


def relative_error(before, after):
    return 10 ** (-snr_db(before, after) / 20)


@pytest.mark.parametrize(("offset", "overflows"), [(500, False), (50_000, True)])
def test_a_sum_that_cancels_or_overflows_stays_in_fp32(offset, overflows):
    same = np.eye(8)[:, :, None]
    model = convolutions((noise(8, 8, 3), np.zeros(8)), (same, np.full(8, offset)), (same, np.full(8, -offset)))
    chosen, damage = harmless_in_fp16(model, {"x": noise(1, 8, 50)}, relative_error, 0.003)
    assert chosen == ["y0"]
    assert damage["y1"] > 0.003
    assert np.isinf(damage["y1"]) == overflows
    halved = compute_in_fp16(model, chosen)
    assert [node.op_type for node in halved.graph] == ["Cast", "Conv", "Cast", "Conv", "Conv"]


@pytest.mark.real
@pytest.mark.parametrize(("channels", "taps"), [(32, 3), (128, 7)])
def test_the_simulation_loses_as_much_as_an_adapter(channels, taps):
    model, x = convolutions((noise(channels, channels, taps) / 20, noise(channels))), noise(1, channels, 300, seed=1)
    try:
        measured = WebGpu().open(serialise(compute_in_fp16(model, ["y0"]))).run({"x": x})["y0"]
    except TargetUnavailable as error:
        unavailable(str(error))
    exact = run(model, x=x)
    assert snr_db(exact, rounded_convolution(model.graph[0], x)) == pytest.approx(snr_db(exact, measured), abs=1.5)
