"""Real ggml, as the `crispasr` package ships it. Its output carries that package's watermark."""

import json
import sys
from dataclasses import asdict
from pathlib import Path

from voxkiln.runtime.cores import thread_count
from voxkiln.runtime.targets import version_for_target
from voxkiln.runtime.targets._speech_program import SpeechJob, SpeechProgram


class Ggml(SpeechProgram):
    # eSpeak NG names kanji where it should read them, and writes tones as digits.
    unreadable = ("ja", "zh")

    def __init__(self) -> None:
        self._version = version_for_target("ggml", "crispasr")
        # crispasr's default front end downloads dictionaries, and without them falls back to letter rules.
        self.environment = {"CRISPASR_KOKORO_G2P": "espeak-only"}

    def describe(self) -> str:
        return f"ggml in crispasr {self._version}"

    def command(self, model: Path, job: SpeechJob, output: Path) -> list[str]:
        fields = asdict(job) | {"model": model, "output": output, "threads": thread_count()}
        # -P keeps the user's current folder off the import path.
        return [sys.executable, "-P", "-m", f"{__package__}._crispasr_process", json.dumps(fields, default=str)]


TARGET = Ggml
