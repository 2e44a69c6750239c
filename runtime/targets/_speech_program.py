"""Targets that are whole speech programs. They take a model file and text, where the others take a graph."""

import os
import subprocess
import tempfile
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from voxkiln.runtime.audio.files import read_audio
from voxkiln.runtime.audio.samples import Audio, resample
from voxkiln.runtime.errors import CheckFailed
from voxkiln.runtime.targets import Target
from voxkiln.runtime.text.espeak_bounds import safe_pieces

# The time allowed for one sentence. A slow CPU needs a few minutes for the longest.
PATIENCE_SECONDS = 1800


@dataclass(frozen=True)
class SpeechJob:
    text: str
    voice: str
    # None where the model file holds the voices.
    voice_file: Path | None
    language: str
    speed: float
    seed: int | None


class SpeechProgram(Target):
    """Each utterance gets a process of its own, since ggml aborts the process that gives it a bad tensor."""

    environment: Mapping[str, str] = {}
    # Languages that the model speaks but this program cannot read.
    unreadable: tuple[str, ...] = ()

    @abstractmethod
    def command(self, model: Path, job: SpeechJob, output: Path) -> Sequence[str]:
        """The command that writes the utterance to `output` as a WAV file."""

    def speak(self, model: Path, job: SpeechJob, sample_rate: int) -> Audio:
        # These programs give the text to eSpeak NG themselves. A comma that stands alone ends its clause.
        job = replace(job, text=" , ".join(safe_pieces(job.text, job.language)))
        with tempfile.TemporaryDirectory() as folder:
            output = Path(folder) / "speech.wav"
            try:
                finished = subprocess.run(
                    self.command(model.absolute(), job, output),
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    env={**os.environ, **self.environment},
                    timeout=PATIENCE_SECONDS,
                )
            except subprocess.TimeoutExpired:
                raise CheckFailed(f"{self.describe()} gave no speech in {PATIENCE_SECONDS} s.") from None
            if finished.returncode or not output.is_file():
                last_words = " ".join(finished.stdout.decode(errors="replace").strip().splitlines()[-2:])[-400:]
                outcome = f"exit {finished.returncode}: {last_words or 'no message'}"
                raise CheckFailed(f"{self.describe()} gave no speech from {model.name} ({outcome}).")
            return resample(*read_audio(output), sample_rate)
