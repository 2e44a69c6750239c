"""How a voice was cloned, as recorded in a JSON file beside its voice file."""

from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from voxkiln.runtime.bundle.origin import Origin
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.options import read_as
from voxkiln.runtime.storage import read_json


class ClonedVoice(BaseModel):
    fit: Literal["full", "style"]
    language: str
    clips: int
    corpus_seconds: float
    steps: int
    # The report warns if a model from the loss also scores the voice, since that score is biased.
    models_in_the_loss: list[str]
    # The stock model that was fitted.
    base: Origin
    # The hash of the checkpoint that a full fit's voice file needs. Other weights would give another voice.
    model_sha256: str | None = None

    def details(self) -> dict[str, Any]:
        """The fields that go into a manifest's details."""
        return self.model_dump(exclude={"base", "model_sha256"})


def is_clones_json(file: Path) -> bool:
    """Whether a clone wrote this file. Other programs also keep JSON files beside a voice."""
    with suppress(InputError):
        return isinstance(content := read_json(file), dict) and "models_in_the_loss" in content
    return False


def cloned_voices(folder: Path) -> dict[str, ClonedVoice]:
    """The cloned voices in a fetch stage's folder of voices, by name."""
    return {file.stem: read_as(ClonedVoice, file.resolve(), "a cloned voice") for file in sorted(folder.glob("*.json"))}
