"""The keys of `say` that are about its output, and not about the model."""

from pathlib import Path

from pydantic import Field

from voxkiln.runtime.audio.writing import HIGHEST_RATE, LOWEST_RATE, FileFormat
from voxkiln.runtime.options import Options


class OutputKeys(Options):
    format: str | None = None
    sample_rate: int | None = Field(None, ge=LOWEST_RATE, le=HIGHEST_RATE)
    # The recogniser for --check. None is the one that `voxkiln eval` uses.
    whisper: str | Path | None = None

    def rate_for(self, format: FileFormat, model_rate: int) -> int:
        return self.sample_rate or format.usual_rate or model_rate
