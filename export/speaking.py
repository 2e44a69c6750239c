"""The keys that name a bundle of any family, and that say how it speaks unless told otherwise."""

from pathlib import Path

from pydantic import Field, field_validator

from voxkiln.runtime.bundle.history import ReleaseKeys
from voxkiln.runtime.options import ExistingPath, Options
from voxkiln.runtime.text.lexicon import Lexicon


class SpeakingKeys(Options):
    # None keeps the source's own lexicon or pace, if the source has one.
    lexicon: ExistingPath | None = None
    speed: float | None = Field(None, ge=0.25, le=4)

    @field_validator("lexicon")
    @classmethod
    def _is_a_lexicon(cls, path: Path | None) -> Path | None:
        if path:
            Lexicon.read(path)
        return path


class FinaliseOptions(SpeakingKeys):
    release: ReleaseKeys = ReleaseKeys()
