"""Prepared data: trimmed audio at one rate, with the symbols of each clip."""

import sys
from pathlib import Path

from pydantic import BaseModel, Field

from voxkiln.runtime.bundle.history import Terms
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.storage import digest, read_json, write_json

FORMAT_VERSION = 1
INDEX = "prepared.json"


class Clip(BaseModel, frozen=True):
    id: str
    text: str
    symbols: str
    # Named after its content, and relative to the prepared folder.
    audio: str
    samples: int
    held_out: bool = False
    speaker: str | None = None


class Prepared(BaseModel):
    format_version: int = FORMAT_VERSION
    folder: Path = Field(exclude=True)
    sample_rate: int
    language: str
    phonemizer: str
    phonemizer_language: str
    phonemizer_version: str | None = None
    # The voice that spoke the corpus, if no person did.
    synthetic: str | None = None
    # The licence terms of that synthetic voice.
    terms: list[Terms] = []
    clips: list[Clip]
    # The speaker ids that another preprocessor assigned.
    speaker_ids: dict[str, int] = {}

    @classmethod
    def open(cls, folder: Path) -> "Prepared":
        content = read_json(folder / INDEX, most_bytes=sys.maxsize)
        if content["format_version"] > FORMAT_VERSION:
            raise InputError(f"{folder} was prepared by a newer voxkiln. Upgrade it.")
        return cls(folder=folder, **content)

    def save(self) -> None:
        write_json(self.folder / INDEX, self.model_dump())

    def split(self, *, held_out: bool) -> list[Clip]:
        return [clip for clip in self.clips if clip.held_out == held_out]

    @property
    def for_validation(self) -> list[Clip]:
        """Half of the held-out clips choose among checkpoints, so that the other half can judge that choice."""
        return self._held_out_half(0)

    @property
    def for_the_final_scores(self) -> list[Clip]:
        return self._held_out_half(1)

    def _held_out_half(self, which: int) -> list[Clip]:
        """A speaker's only held-out clip has to be in both halves."""
        held_out, chosen = self.split(held_out=True), set()
        for speaker in {clip.speaker for clip in held_out}:
            ids = sorted((clip.id for clip in held_out if clip.speaker == speaker), key=digest)
            chosen |= set(ids[1 - which :: 2] or ids)
        return [clip for clip in held_out if clip.id in chosen]

    @property
    def speakers(self) -> list[str]:
        """The speakers' names, or an empty list for a corpus of one speaker."""
        return self.names if len(self.names) > 1 else []

    @property
    def names(self) -> list[str]:
        """The speakers' names, in the order of the ids that a new voice gives them."""
        names = {clip.speaker for clip in self.clips if clip.speaker is not None}
        return sorted(names, key=lambda name: (self.speaker_ids.get(name, len(self.speaker_ids)), name))

    @property
    def seconds(self) -> float:
        return sum(clip.samples for clip in self.clips) / self.sample_rate

    @property
    def identity(self) -> str:
        """Equal for the same recordings, texts and settings, whichever library versions prepared them."""
        # One speaker's name is left out, since it changes nothing that is learnt.
        named = bool(self.speakers)
        clips = sorted((clip.audio, clip.text, clip.held_out, *[clip.speaker] * named) for clip in self.clips)
        return digest([self.sample_rate, self.phonemizer, self.phonemizer_language, clips])
