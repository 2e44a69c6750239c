"""Samples with their rate."""

from dataclasses import dataclass
from pathlib import Path

from voxkiln.runtime.audio.files import write_audio
from voxkiln.runtime.audio.samples import Audio


@dataclass(frozen=True)
class Speech:
    """Mono float32 samples."""

    samples: Audio
    sample_rate: int

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.sample_rate

    def save(self, path: str | Path) -> None:
        """Write WAV, FLAC, OGG or MP3, by the file's suffix."""
        write_audio(Path(path), self.samples, self.sample_rate)
