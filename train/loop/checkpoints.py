"""`out/checkpoints/`, where a training run lives outside the cache."""

import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ValidationError

from voxkiln.runtime.console import note
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.storage import hard_link, read_json, replacing, sha256, write_json
from voxkiln.train.loop.record import TrainingRecord


class Summary(BaseModel):
    stamp: list[int]
    sha256: str
    record: TrainingRecord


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
    def latest(self) -> Path:
        return self.last if self.last.exists() else self.best

    @property
    def tensorboard(self) -> Path:
        return self.folder / "tensorboard"

    def summary(self, checkpoint: Path | None = None) -> Summary | None:
        """By default of the last one. A stored copy saves importing torch, as long as it belongs to that very file."""
        checkpoint = checkpoint or self.last
        if not checkpoint.is_file():
            return None
        with suppress(InputError, ValidationError):
            stored = Summary.model_validate(read_json(checkpoint.with_suffix(".json")))
            if stored.stamp == _stamp(checkpoint):
                return stored
        from voxkiln.train.importing.from_checkpoint import OWN_KEY, load_checkpoint

        content = load_checkpoint(checkpoint)
        if OWN_KEY not in content:
            raise InputError(f"voxkiln did not write {checkpoint}. Move it elsewhere, and start from it with base=.")
        return _summarised(checkpoint, TrainingRecord.model_validate(content[OWN_KEY]["record"]))

    def saved(self, record: TrainingRecord) -> None:
        """The last checkpoint has just been written, with this record."""
        if not record.awaits_scoring:
            _summarised(self.last, record)
            self._keep_if_best(record)

    def _keep_if_best(self, record: TrainingRecord) -> None:
        if record.best and record.best.step == record.steps and not record.checkpoints_since_best:
            with replacing(self.best) as scratch:
                hard_link(self.last, scratch)
            shutil.copyfile(self.last.with_suffix(".json"), self.best.with_suffix(".json"))

    def mend(self, record: TrainingRecord) -> None:
        """After a kill between the two files, or the loss of the last. `record` is that of `latest`."""
        if not self.last.exists():
            note(f"  {self.last} is missing, so the run goes on from {self.best.name}")
            hard_link(self.best, self.last)
        elif (best := self.summary(self.best)) is None or best.record.steps < record.steps:
            self._keep_if_best(record)

    def amend_last(self, record: TrainingRecord) -> None:
        """The same weights, with what has been learnt about them since they were saved."""
        import torch

        from voxkiln.train.importing.from_checkpoint import OWN_KEY, load_checkpoint

        content = load_checkpoint(self.last, mapped=False)
        content[OWN_KEY]["record"] = record.model_dump()
        with replacing(self.last) as scratch, scratch.open("wb") as stream:
            torch.save(content, stream)
        self.saved(record)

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


def _stamp(checkpoint: Path) -> list[int]:
    status = checkpoint.stat()
    return [status.st_size, status.st_mtime_ns]


def _summarised(checkpoint: Path, record: TrainingRecord) -> Summary:
    summary = Summary(stamp=_stamp(checkpoint), sha256=sha256(checkpoint), record=record)
    write_json(checkpoint.with_suffix(".json"), summary.model_dump())
    return summary
