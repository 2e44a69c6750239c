"""Runs in the peer environment: the makers' package on a model folder, with the noise that voxkiln draws."""

import json
import sys

import numpy as np
from supertonic import TTS

folder, job_file, result_file = sys.argv[1:]
with open(job_file, encoding="utf-8") as stream:  # noqa: PTH123
    job = json.load(stream)
tts = TTS(model="supertonic-3", model_dir=folder, auto_download=False, intra_op_num_threads=1)
results = {"voices": np.array(tts.voice_style_names)}
for index, (text, language) in enumerate(job["texts"]):
    results[f"ids{index}"] = tts.model.text_processor([text], language)[0][0]
for index, case in enumerate(job["speech"]):
    generator = np.random.default_rng(case["seed"])
    np.random.randn = lambda *shape, generator=generator: generator.standard_normal(shape, np.float32)
    style = tts.get_voice_style(case["voice"])
    audio, seconds = tts.synthesize(case["text"], style, case["steps"], case["speed"], lang=case["language"])
    results[f"audio{index}"] = audio[0, : int(seconds[0] * tts.sample_rate)]
np.savez(result_file, **results)
