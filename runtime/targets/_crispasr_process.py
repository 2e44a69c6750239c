"""The child process of target `ggml`: one utterance through crispasr's Python API."""

import ctypes
import json
import os
import sys
from pathlib import Path
from typing import Any

import espeakng_loader
import soundfile

from voxkiln.runtime.text.espeak import voice_for


def speak(job: dict[str, Any]) -> None:
    import crispasr

    # crispasr asks for eSpeak NG by its library name, and so gets this copy: the system needs none.
    ctypes.CDLL(espeakng_loader.get_library_path())
    os.environ["CRISPASR_ESPEAK_DATA_PATH"] = str(Path(espeakng_loader.get_data_path()).parent)
    with crispasr.Session(job["model"], n_threads=job["threads"]) as session:
        session.set_voice(job["voice_file"])
        session.set_source_language(voice_for(job["language"]))
        session.set_length_scale(1 / job["speed"])
        if job["seed"] is not None:
            session.set_tts_seed(job["seed"])
        soundfile.write(job["output"], session.synthesize(job["text"]), session.output_sample_rate(), "FLOAT")


if __name__ == "__main__":
    speak(json.loads(sys.argv[1]))
