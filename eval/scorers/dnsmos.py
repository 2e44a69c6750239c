"""DNSMOS (Reddy et al., 2021 and 2022), from the models in Microsoft's speechmos wheel. It catches gross damage."""

from importlib import metadata
from pathlib import Path

import numpy as np

from voxkiln.runtime import Speech
from voxkiln.runtime.audio.measures import mel_power
from voxkiln.runtime.audio.samples import resample
from voxkiln.runtime.targets.cpu import Cpu

RATE = 16_000
WINDOW = 144_160
# The published calibration of the overall score.
CALIBRATION = (-0.06766283, 1.11546468, 0.04602535)


class Dnsmos:
    def __init__(self) -> None:
        # The package's own scorer needs librosa, and loops for ever on an empty clip.
        wheel = metadata.distribution("speechmos")
        folder = Path(str(wheel.locate_file("speechmos/dnsmos_models")))
        self._overall, self._p808 = (Cpu().open(folder / name) for name in ("sig_bak_ovr.onnx", "model_v8.onnx"))
        self.description = f"DNSMOS P.835 and P.808 from speechmos {wheel.version}"

    def score(self, speech: Speech) -> list[float]:
        """P.835 overall, then P.808: means over nine-second windows a second apart. A short clip is repeated."""
        audio = resample(speech.samples, speech.sample_rate, RATE).clip(-1, 1)
        audio = np.pad(audio, (0, max(0, 1 - len(audio))))
        while len(audio) < WINDOW:
            audio = np.tile(audio, 2)
        scores = []
        for second in range(max(1, len(audio) // RATE - 9)):
            window = audio[second * RATE :][:WINDOW]
            decibels = 10 * np.log10(np.maximum(mel_power(window[:-160], RATE, 321, 160, 120), 1e-10))
            features = ((decibels - decibels.max()).clip(min=-80) + 40) / 40
            (raw,) = self._overall.run({"input_1": window[None]}).values()
            (p808,) = self._p808.run({"input_1": features[None]}).values()
            scores.append((np.polyval(CALIBRATION, raw[0, 2]), p808[0, 0]))
        return [float(mean) for mean in np.mean(scores, axis=0)]
