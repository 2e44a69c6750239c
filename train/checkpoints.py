"""`out/checkpoints/`, where a training run lives outside the cache."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ValidationError

from voxkiln.runtime.errors import InputError
from voxkiln.runtime.storage import hard_link, read_json, replacing, sha256, write_json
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
    def best(self) -> Path:
        return self.folder / "best.ckpt"

    @property
    def tensorboard(self) -> Path:
        return self.folder / "tensorboard"

    def summary(self, checkpoint: Path | None = None) -> Summary | None:
        """By default of the last one. A stored copy saves importing torch, as long as it belongs to that very file."""
        checkpoint = checkpoint or self.last
        if not checkpoint.is_file():
            return None
        status, copy = checkpoint.stat(), checkpoint.with_suffix(".json")
        stamp = [status.st_size, status.st_mtime_ns]
        with suppress(InputError, ValidationError):
            stored = Summary.model_validate(read_json(copy))
            if stored.stamp == stamp:
                return stored
        from voxkiln.train.sources.from_checkpoint import OWN_KEY, load_checkpoint

        content = load_checkpoint(checkpoint)
        if OWN_KEY not in content:
            raise InputError(f"voxkiln did not write {checkpoint}. Move it elsewhere, and start from it with base=.")
        summary = Summary(stamp=stamp, sha256=sha256(checkpoint), record=content[OWN_KEY]["record"])
        write_json(copy, summary.model_dump())
        return summary

    def keep_if_best(self, record: Record) -> None:
        """`record` is the last checkpoint's. Doing it again mends a run that was killed between the two files."""
        if record.best is None or record.best.step != record.steps:
            return
        with replacing(self.best) as scratch:
            hard_link(self.last, scratch)

    def set_aside(self) -> Path:
        """Make room for a new run without deleting the old one."""
        numbers = range(1, len(list(self.folder.iterdir())) + 2)
        earlier = next(path for number in numbers if not (path := self.folder / f"earlier-{number}").exists())
        earlier.mkdir()
        for path in (
            self.best,
            self.best.with_suffix(".json"),
            self.tensorboard,
            self.last,
            self.last.with_suffix(".json"),
        ):
            if path.exists():
                path.rename(earlier / path.name)
        return earlier
