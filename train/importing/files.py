"""The folder in which one stage hands a voice to the next."""

from dataclasses import dataclass
from pathlib import Path

from voxkiln.runtime.bundle.origin import Origin

ONNX, CHECKPOINT = "model.onnx", "model.ckpt"
# The name of a checkpoint that is published beside its bundle on the hub.
PUBLISHED_CHECKPOINT = "voxkiln.ckpt"


@dataclass(frozen=True)
class SourceFiles:
    folder: Path

    @property
    def is_onnx(self) -> bool:
        return (self.folder / ONNX).exists()

    @property
    def model(self) -> Path:
        """Resolved, so that a message names the user's own file."""
        return (self.folder / (ONNX if self.is_onnx else CHECKPOINT)).resolve()

    @property
    def voice_json(self) -> Path:
        """Absent for a voxkiln checkpoint, which describes itself."""
        return self.folder / "voice.json"

    @property
    def model_card(self) -> Path:
        """A published voice's licence terms, if they could be downloaded."""
        return self.folder / "MODEL_CARD"

    @property
    def history_file(self) -> Path:
        """Present where the source was a bundle."""
        return self.folder / "history.json"

    @property
    def bundle_file(self) -> Path:
        """Present where the source was a bundle, or a checkpoint with its bundle near it."""
        return self.folder / "bundle.json"

    @property
    def same_reading_file(self) -> Path:
        """Present if the installed phonemizer gives the same symbols for the voice's corpus as it did in training."""
        return self.folder / "same-reading"

    @property
    def speaker_file(self) -> Path:
        """Present where only one of the source's speakers is wanted."""
        return self.folder / "speaker.txt"

    @property
    def speaker(self) -> str | None:
        return self.speaker_file.read_text("utf-8") if self.speaker_file.exists() else None

    @property
    def origin(self) -> Origin:
        return Origin.read(self.folder)
