"""Where a model came from: what every fetch stage records, and a manifest's `source`."""

from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from voxkiln.runtime.storage import files_under, read_json, sha256, write_json

ORIGIN = "origin.json"
STAND_IN = "stand-in"


class Origin(BaseModel):
    # A hub id, a catalogue name, `stand-in`, or the last part of a local path.
    name: str
    # A local source has neither a repository nor a revision.
    repo: str | None = None
    revision: str | None = None
    # The hash of the main model file.
    sha256: str | None = None
    # The hash of each file that was gathered, by its name in the fetch stage's folder.
    files: dict[str, str] = {}
    # Where the voices came from, if they can come from elsewhere than the model.
    voices: str | None = None
    # Where the codec came from, if the family has a separate codec.
    codec: str | None = None
    # What a trained voice started from.
    base: "Origin | None" = None

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls.model_validate(read_json(folder / ORIGIN))

    def seal(self, folder: Path, main: str) -> None:
        """Record the files gathered in `folder`, of which `main` is the model. A fetch stage's last step."""
        files = {name: sha256(path) for name, path in files_under(folder).items()}
        self.model_copy(update={"sha256": files.get(main), "files": files}).save(folder)

    def save(self, folder: Path) -> None:
        write_json(folder / ORIGIN, self.as_json())

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(exclude_defaults=True)
