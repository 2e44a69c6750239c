"""A user's own build of audio.cpp. VOXKILN_AUDIOCPP names the program, and VOXKILN_AUDIOCPP_BACKEND its backend."""

import os
import shutil
import tempfile
from pathlib import Path

import espeakng_loader

from voxkiln.runtime.bundle.gguf_file import GgufFile
from voxkiln.runtime.cores import thread_count
from voxkiln.runtime.errors import SetupError, TargetUnavailable
from voxkiln.runtime.storage import remembered_sha256
from voxkiln.runtime.targets._speech_program import SpeechJob, SpeechProgram

BACKENDS = ("cpu", "cuda", "vulkan")


class AudioCpp(SpeechProgram):
    def __init__(self) -> None:
        named = os.environ.get("VOXKILN_AUDIOCPP")
        program = shutil.which(Path(named or "audiocpp_cli").expanduser())
        if program is None:
            problem = f"VOXKILN_AUDIOCPP={named} is not a program" if named else "audiocpp_cli is not on PATH"
            raise TargetUnavailable(f"{problem}. Build audio.cpp and set VOXKILN_AUDIOCPP to its audiocpp_cli.")
        self._program = program
        self._backend = (os.environ.get("VOXKILN_AUDIOCPP_BACKEND") or "cpu").lower()
        if self._backend not in BACKENDS:
            raise SetupError(f"VOXKILN_AUDIOCPP_BACKEND={self._backend} is not one of {', '.join(BACKENDS)}.")
        # The eSpeak NG data in the file belongs to this version of the library.
        library = os.environ.get("AUDIOCPP_ESPEAK_LIBRARY") or espeakng_loader.get_library_path()
        # audio.cpp unpacks the embedded files, reuses them for the next sentence, and never removes them.
        self._unpacked = tempfile.TemporaryDirectory(prefix="voxkiln-audiocpp-", ignore_cleanup_errors=True)
        self.environment = {"AUDIOCPP_ESPEAK_LIBRARY": library} | dict.fromkeys(("TMPDIR", "TMP"), self._unpacked.name)

    def describe(self) -> str:
        # audio.cpp has no flag that prints its version.
        build = remembered_sha256(program := Path(self._program))[:12]
        return f"{program.name}, the build with SHA-256 {build}, on its {self._backend} backend"

    def close(self) -> None:
        self._unpacked.cleanup()

    def command(self, model: Path, job: SpeechJob, output: Path) -> list[str]:
        flags = {
            "task": "tts",
            "family": GgufFile(model).get("audiocpp.model_spec.family", "string"),
            "model": model,
            "backend": self._backend,
            "threads": thread_count(),
            "language": job.language,
            "voice-id": job.voice,
            "speaking-rate": None if job.speed == 1 else job.speed,
            "seed": job.seed,
            "out": output,
            # audio.cpp looks for flags among all its arguments, so the text must not begin with a dash.
            "text": job.text.replace("\x00", " ").lstrip("-"),
        }
        given = ((f"--{flag}", str(value)) for flag, value in flags.items() if value is not None)
        return [self._program, *(word for pair in given for word in pair)]


TARGET = AudioCpp
