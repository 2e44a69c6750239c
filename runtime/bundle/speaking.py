"""A voice's lexicon and pace, which carry over from a bundle or a checkpoint to whatever is built from it."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel, Field

from voxkiln.runtime.bundle.manifest import LEXICON, Bundle
from voxkiln.runtime.console import counted, note
from voxkiln.runtime.text.lexicon import Lexicon


class Speaking(BaseModel, frozen=True):
    # The text of the lexicon file, or empty if the voice has no lexicon.
    lexicon: str = ""
    speed: float = Field(1.0, ge=0.25, le=4)

    @classmethod
    def of(cls, bundle: Bundle) -> Self:
        lexicon = Lexicon.read(bundle.file(LEXICON)).as_text() if bundle.manifest.lexicon else ""
        return cls(lexicon=lexicon, speed=bundle.manifest.speed)

    def declared(self, lexicon: Path | None, speed: float | None) -> Self:
        """A key that is given replaces what was carried over."""
        text = Lexicon.read(lexicon).as_text() if lexicon else self.lexicon
        return self.model_copy(update={"lexicon": text, "speed": speed or self.speed})

    def tell_what_is_kept(self, lexicon: Path | None, speed: float | None) -> None:
        if self.lexicon and not lexicon:
            lines = counted(len(self.lexicon.splitlines()), "line")
            note(f"  the voice keeps its lexicon of {lines}; lexicon=FILE replaces it, and an empty file drops it")
        if self.speed != 1 and not speed:
            note(f"  the voice keeps its pace of {self.speed:g}; speed=1 resets it")

    def write_lexicon(self, folder: Path) -> Path | None:
        if not self.lexicon:
            return None
        (folder / LEXICON).write_bytes(self.lexicon.encode())
        return folder / LEXICON
