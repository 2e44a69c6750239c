"""`out/checkpoints/`, where a training run lives outside the cache."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ValidationError

from voxkiln.runtime.errors import InputError
from voxkiln.runtime.storage import read_json, sha256, write_json
from voxkiln.train.record import Record


class Summary(BaseModel):
    stamp: list[int]
    sha256: str
    record: Record


@dataclass(frozen=True)
class Checkpoints:
    folder: Path

    @property
    def last(self) -> Path:
        return self.folder / "last.ckpt"

    @property
    def tensorboard(self) -> Path:
        return self.folder / "tensorboard"

    @property
    def _summary(self) -> Path:
        return self.folder / "last.json"

    def summary(self) -> Summary | None:
        """Of the last checkpoint. A stored copy saves importing torch, as long as it belongs to that very file."""
        if not self.last.is_file():
            return None
        with suppress(InputError, ValidationError):
            stored = Summary.model_validate(read_json(self._summary))
            if stored.stamp == self._stamp():
                return stored
        from voxkiln.train.sources.from_checkpoint import OWN_KEY, load_checkpoint

        content = load_checkpoint(self.last)
        if OWN_KEY not in content:
            raise InputError(f"voxkiln did not write {self.last}. Move it elsewhere, and start from it with base=.")
        summary = Summary(stamp=self._stamp(), sha256=sha256(self.last), record=content[OWN_KEY]["record"])
        write_json(self._summary, summary.model_dump())
        return summary

    def set_aside(self) -> Path:
        """Make room for a new run without deleting the old one."""
        numbers = range(1, len(list(self.folder.iterdir())) + 2)
        earlier = next(path for number in numbers if not (path := self.folder / f"earlier-{number}").exists())
        earlier.mkdir()
        for path in (self.last, self._summary, self.tensorboard):
            if path.exists():
                path.rename(earlier / path.name)
        return earlier

    def _stamp(self) -> list[int]:
        status = self.last.stat()
        return [status.st_size, status.st_mtime_ns]
