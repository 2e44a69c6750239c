"""Each line of a file, as a peer speaks it from text: piper|kokoro MODEL VOICES FILE FOLDER."""

import sys
from pathlib import Path

import numpy as np

peer, model, voices, file, folder = sys.argv[1:]
if peer == "piper":
    from piper import PiperVoice

    piper = PiperVoice.load(model)
else:
    from kokoro_onnx import Kokoro

    kokoro = Kokoro(model, voices)
for index, line in enumerate(Path(file).read_text("utf-8").splitlines()):
    if peer == "piper":
        samples = np.concatenate([chunk.audio_float_array for chunk in piper.synthesize(line)])
    else:
        samples = kokoro.create(line, "af_heart")[0]
    np.save(Path(folder) / f"{index}.npy", samples)
