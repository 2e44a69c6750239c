"""eSpeak's own voice: speech in over a hundred languages, with no model and no recording.

Each call has a process of its own, since the synthesiser keeps state from one text to the next.
"""

import ctypes
import json
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import espeakng_loader
import numpy as np

from voxkiln.runtime.audio.speech import Speech
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.text.espeak import voice_for
from voxkiln.runtime.text.espeak_bounds import safe_pieces

_SYNCHRONOUS, _BY_CHARACTER, _UTF8 = 2, 1, 1
_CALLBACK = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.POINTER(ctypes.c_short), ctypes.c_int, ctypes.c_void_p)


def espeak_speech(texts: Sequence[str], language: str) -> list[Speech]:
    with tempfile.TemporaryDirectory() as folder:
        out, voice = Path(folder) / "speech.npz", voice_for(language)
        job = {"texts": [safe_pieces(text, voice) for text in texts], "voice": voice, "out": str(out)}
        # -P keeps the user's current folder off the import path.
        done = subprocess.run(
            [sys.executable, "-P", "-m", __name__], input=json.dumps(job).encode(), capture_output=True
        )
        if done.returncode:
            raise InputError(f"eSpeak NG could not speak {language} (exit {done.returncode}).")
        with np.load(out, allow_pickle=False) as said:
            rate = int(said["rate"])
            return [Speech(said[f"arr_{index}"].astype(np.float32) / 2**15, rate) for index in range(len(texts))]


def _speak(job: dict[str, Any]) -> None:
    library, pieces = ctypes.CDLL(espeakng_loader.get_library_path()), list[bytes]()

    def keep(samples: Any, count: int, _: object) -> int:
        pieces.append(ctypes.string_at(samples, 2 * count) if count > 0 else b"")
        return 0

    rate = library.espeak_Initialize(_SYNCHRONOUS, 0, espeakng_loader.get_data_path().encode(), 0)
    library.espeak_SetSynthCallback(callback := _CALLBACK(keep))
    if library.espeak_SetVoiceByName(job["voice"].encode()):
        sys.exit(1)
    said = []
    for parts in job["texts"]:
        library.espeak_ng_SetRandSeed(ctypes.c_long(0))
        for content in map(str.encode, parts):
            library.espeak_Synth(content, ctypes.c_size_t(len(content) + 1), 0, _BY_CHARACTER, 0, _UTF8, None, None)
        said.append(np.frombuffer(b"".join(pieces), np.int16))
        pieces.clear()
    del callback
    np.savez(job["out"], *said, rate=rate)


if __name__ == "__main__":
    _speak(json.load(sys.stdin))
