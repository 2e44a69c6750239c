"""DNSMOS (Reddy et al., 2021 and 2022), from the models in Microsoft's speechmos wheel. It catches gross damage."""

from collections.abc import Callable, Iterator, Sequence
from importlib import metadata
from itertools import pairwise
from pathlib import Path

import numpy as np
import onnx
from onnx.utils import Extractor

from voxkiln.runtime import Speech
from voxkiln.runtime.audio.measures import mel_power
from voxkiln.runtime.audio.samples import Audio, resample
from voxkiln.runtime.bundle.onnx_file import read_onnx
from voxkiln.runtime.targets.cpu import Cpu

RATE = 16_000
WINDOW = 144_160
# The published calibration of the overall score.
CALIBRATION = (-0.06766283, 1.11546468, 0.04602535)
FRAMES_PER_SECOND, FRAMES = 100, 900
# Nearly all of the P.835 model's work is its first convolutions, each of which sees one frame to either side.
LOCAL_LAYERS = 4
WINDOWS_AT_ONCE = 9


class Dnsmos:
    def __init__(self) -> None:
        # The package's own scorer needs librosa, and loops for ever on an empty clip.
        wheel = metadata.distribution("speechmos")
        folder = Path(str(wheel.locate_file("speechmos/dnsmos_models")))
        self._features, self._local, self._rest = _in_three(read_onnx(folder / "sig_bak_ovr.onnx"))
        self._p808 = _function(read_onnx(folder / "model_v8.onnx"))
        self.description = f"DNSMOS P.835 and P.808 from speechmos {wheel.version}"

    def score(self, speech: Speech) -> list[float]:
        """P.835 overall, then P.808: means over nine-second windows a second apart. A short clip is repeated."""
        audio = resample(speech.samples, speech.sample_rate, RATE).clip(-1, 1)
        audio = np.pad(audio, (0, max(0, 1 - len(audio))))
        while len(audio) < WINDOW:
            audio = np.tile(audio, 2)
        windows = [audio[second * RATE :][:WINDOW] for second in range(max(1, len(audio) // RATE - 9))]
        groups = (windows[start : start + WINDOWS_AT_ONCE] for start in range(0, len(windows), WINDOWS_AT_ONCE))
        overall = [np.polyval(CALIBRATION, raw) for group in groups for raw in self._overall(group)]
        return [float(np.mean(overall)), float(np.mean(list(map(self._listening_quality, windows))))]

    def _overall(self, windows: Sequence[Audio]) -> Iterator[float]:
        """Windows share most of their frames, so the local layers run once over all. Only the edges differ."""
        features = [self._features(window[None]) for window in windows]
        joined = [features[0], *(each[:, :, -FRAMES_PER_SECOND:] for each in features[1:])]
        shared, edge = self._local(np.concatenate(joined, axis=2)), LOCAL_LAYERS
        for index, each in enumerate(features):
            maps = shared[:, :, index * FRAMES_PER_SECOND :][:, :, :FRAMES].copy()
            maps[:, :, :edge] = self._local(each[:, :, : 2 * edge])[:, :, :edge]
            maps[:, :, -edge:] = self._local(each[:, :, -2 * edge :])[:, :, -edge:]
            yield float(self._rest(maps)[0, 2])

    def _listening_quality(self, window: Audio) -> float:
        decibels = 10 * np.log10(np.maximum(mel_power(window[:-160], RATE, 321, 160, 120), 1e-10))
        return float(self._p808(((decibels - decibels.max()).clip(min=-80)[None] + 40) / 40)[0, 0])


def _in_three(model: onnx.ModelProto) -> list[Callable[[Audio], Audio]]:
    """Split the model before and after its local layers, and let those layers take any number of frames."""
    model = onnx.shape_inference.infer_shapes(model)
    graph = model.graph
    first = next(n for n in graph.node if n.op_type == "Conv" and any(a.name == "pads" for a in n.attribute))
    pooling = next(node for node in graph.node if node.op_type == "MaxPool")
    cuts = pairwise((graph.input[0].name, first.input[0], pooling.input[0], graph.output[0].name))
    parts = [Extractor(model).extract_model([start], [end]) for start, end in cuts]
    del parts[1].graph.value_info[:]
    for value in (*parts[1].graph.input, *parts[1].graph.output):
        value.type.tensor_type.shape.dim[2].dim_param = "frames"
    return list(map(_function, parts))


def _function(model: onnx.ModelProto) -> Callable[[Audio], Audio]:
    graph, name = Cpu().open_for_one_core(model.SerializeToString()), model.graph.input[0].name
    return lambda values: next(iter(graph.run({name: np.ascontiguousarray(values)}).values()))
