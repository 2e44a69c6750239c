"""A very long sentence is decoded in windows, so that its tensors fit a WebGPU binding."""

import numpy as np
import pytest

from tests.support.convert import graph, noise
from tests.support.webgpu import largest_activation
from voxkiln.convert.graphs import serialise
from voxkiln.runtime import load
from voxkiln.runtime.targets._onnxruntime import Session
from voxkiln.runtime.targets.cpu import Cpu
from voxkiln.runtime.windows import WINDOW_FRAMES, Windowed

# Like Kokoro's decoder, it takes a style, a signal by frames, and a finer signal that has one extra step.
DECODER = """g (float[1,1] style, float[1,2,F] coarse, float[1,2,S] fine) => (float[1,1,N] y) {
    slow = ConvTranspose<strides=[3], pads=[3,3]>(coarse, up)
    fast = Conv(fine, pairs)
    both = Add(slow, fast)
    y = Mul(both, style)
}"""


@pytest.fixture
def frames_seen(monkeypatch):
    seen, run = [], Session.run

    def noted(session, inputs):
        seen.extend(inputs[name].shape[-1] for name in ("coarse", "text") if name in inputs)
        return run(session, inputs)

    monkeypatch.setattr(Session, "run", noted)
    return seen


@pytest.mark.parametrize(("frames", "runs"), [(1, 1), (2048, 1), (2049, 2), (3840, 2), (3841, 3), (9001, 5)])
def test_windows_join_into_the_whole(frames_seen, frames, runs):
    decoder = Cpu().open(serialise(graph(DECODER, up=noise(2, 1, 9), pairs=noise(1, 2, 2))))
    inputs = {"style": noise(1, 1), "coarse": noise(1, 2, frames), "fine": noise(1, 2, 3 * frames + 1)}
    joined = Windowed(decoder).run(inputs)["y"]
    assert len(frames_seen) == runs and max(frames_seen) <= WINDOW_FRAMES
    np.testing.assert_allclose(joined, decoder.run(inputs)["y"], atol=1e-5)


def test_a_long_kokoro_sentence_reaches_its_decoder_in_windows(kokoro_stand_in, frames_seen, monkeypatch):
    """The stand-in's sentences are short, so this lowers the limit."""
    with load(kokoro_stand_in("webgpu", "page=false"), "cpu") as speaker:
        frames_seen.clear()
        request = {"text": "The kiln is still warm this morning.", "loudness": "model"}
        whole, (frames,) = speaker.speak(**request), frames_seen
        monkeypatch.setattr("voxkiln.runtime.windows.WINDOW_FRAMES", frames - 1)
        monkeypatch.setattr("voxkiln.runtime.windows.MARGIN_FRAMES", 4)
        assert len(speaker.speak(**request).samples) == len(whole.samples)
    assert len(frames_seen) == 3 and max(frames_seen[1:]) < frames


def test_the_measure_of_activations_finds_one_that_grows_with_the_square(tmp_path):
    text = "g (float[N,4] x) => (float[N,4] y) { t = Transpose(x)\n scores = MatMul(x, t)\n y = MatMul(scores, x) }"
    name, size = largest_activation(serialise(graph(text)), lambda rows: {"x": noise(rows, 4)}, 5000, tmp_path)
    assert name.startswith("scores_node") and size == 4 * 5000**2
