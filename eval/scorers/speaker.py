"""Speaker embeddings from Resemblyzer's weights: a GE2E encoder (Wan et al., 2018)."""

from importlib import metadata

import numpy as np

from voxkiln.runtime import Speech
from voxkiln.runtime.audio.measures import mel_power
from voxkiln.runtime.audio.samples import Audio, resample
from voxkiln.runtime.extras import require_extra

RATE = 16_000
BANDS, WIDTH, LAYERS = 40, 256, 3
WINDOW_FRAMES, STEP_FRAMES = 160, 77
# The encoder was trained on speech of at least -30 dBFS, with its long pauses cut out.
LEAST_RMS = 10 ** (-30 / 20)
QUIET_BELOW, PAUSE_FRAMES = 1e-4, 20


class SpeakerEncoder:
    name = "Resemblyzer"

    def __init__(self) -> None:
        import torch

        version = require_extra("similarity", "Speaker similarity")["resemblyzer"]
        # Only the weights are used: importing the package needs a voice detector that has to be compiled.
        file = metadata.distribution("resemblyzer").locate_file("resemblyzer/pretrained.pt")
        state = torch.load(str(file), map_location="cpu", weights_only=True)["model_state"]
        self._lstm, self._linear = torch.nn.LSTM(BANDS, WIDTH, LAYERS, batch_first=True), torch.nn.Linear(WIDTH, WIDTH)
        self.layers = torch.nn.ModuleDict({"lstm": self._lstm, "linear": self._linear})
        self.layers.load_state_dict({name: state[name] for name in self.layers.state_dict()})
        self.description = f"Resemblyzer {version} weights, pauses cut by level"

    def score(self, speech: Speech) -> list[float]:
        """A unit vector."""
        import torch

        audio = resample(speech.samples, speech.sample_rate, RATE)
        audio = audio * max(1.0, LEAST_RMS / float(np.sqrt(np.square(audio).mean())))
        frames = _without_pauses(mel_power(audio, RATE, 400, 160, BANDS))
        frames = np.pad(frames, ((0, max(0, WINDOW_FRAMES - len(frames))), (0, 0)))
        windows = torch.from_numpy(frames).unfold(0, WINDOW_FRAMES, STEP_FRAMES).transpose(1, 2)
        with torch.inference_mode():
            embeddings = torch.nn.functional.normalize(self._linear(self._lstm(windows)[1][0][-1]).relu())
            return [float(value) for value in torch.nn.functional.normalize(embeddings.mean(dim=0), dim=0)]


def _without_pauses(frames: Audio) -> Audio:
    level = frames.sum(axis=1)
    loud = np.pad(level >= QUIET_BELOW * level.max(), PAUSE_FRAMES // 2)
    near_speech = np.lib.stride_tricks.sliding_window_view(loud, PAUSE_FRAMES + 1).any(axis=1)
    return frames[near_speech]
