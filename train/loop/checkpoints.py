"""`out/checkpoints/`, where a training run lives outside the cache."""

import shutil
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from voxkiln.runtime.console import note
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.storage import read_json, replacing, sha256, write_json
from voxkiln.train.loop.record import TrainingRecord
from voxkiln.train.options import LoggerName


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

    def at(self, step: int) -> Path:
        return self.folder / f"step-{step}.ckpt"

    def samples_at(self, step: int) -> Path:
        return self.folder / "samples" / f"step-{step}"

    def summary(self, checkpoint: Path | None = None) -> Summary | None:
        """Summarise a checkpoint, by default the last. Its JSON file, if up to date, saves importing torch."""
        checkpoint = checkpoint or self.last
        if not checkpoint.is_file():
            return None
        with suppress(InputError, ValidationError):
            stored = Summary.model_validate(read_json(checkpoint.with_suffix(".json")))
            if stored.stamp == _stamp(checkpoint):
                return stored
        from voxkiln.train.importing.from_checkpoint import OWN_KEY, load_checkpoint

        content = load_checkpoint(checkpoint, whole=True)
        if OWN_KEY not in content:
            raise InputError(f"voxkiln did not write {checkpoint}. Move it elsewhere, and start from it with base=.")
        return _summarised(checkpoint, TrainingRecord.model_validate(content[OWN_KEY]["record"]))

    def saved(self, record: TrainingRecord) -> None:
        """Call this once the last checkpoint has been written with this record."""
        if not record.awaits_scoring:
            _summarised(self.last, record)
            self._keep_if_best(record)

    def keep_last(self, record: TrainingRecord, most: int) -> None:
        """Copy the last checkpoint to step-N.ckpt. Keep the newest `most` copies, and the one for a rollback."""
        _copy(self.last, self.at(record.steps))
        spared = {self.at(record.steps), self.at(record.healthy.step if record.healthy else record.steps)}
        # Sort by age and not by step, since a run that was rolled back passes the same steps again.
        for old in sorted(self._steps(), key=lambda path: path.stat().st_mtime_ns)[:-most]:
            if old not in spared:
                old.unlink()

    def go_back(self, step: int) -> Path | None:
        """Make that step's checkpoint the last, if it exists. Returns the checkpoint that the run will resume from."""
        if not self.at(step).exists():
            return self.last if self.last.exists() else None
        _copy(self.at(step), self.last)
        return self.at(step)

    def tidy(self) -> None:
        """Delete what a kill left half written, and undo the links by which earlier releases gave a file two names."""
        for path in self.folder.rglob(".partial-*.ckpt"):
            path.unlink()
        for path in sorted(self.folder.rglob("[!.]*.ckpt")):
            if path.is_file() and path.stat().st_nlink > 1:
                _copy(path, path)

    def _steps(self) -> list[Path]:
        return [path for path in self.folder.glob("step-*.ckpt") if path.stem.removeprefix("step-").isdecimal()]

    def _keep_if_best(self, record: TrainingRecord) -> None:
        if record.best and record.best.step == record.steps and not record.checkpoints_since_best:
            _copy(self.last, self.best)
            shutil.copyfile(self.last.with_suffix(".json"), self.best.with_suffix(".json"))

    def mend(self, record: TrainingRecord) -> None:
        """Restore a missing last.ckpt, or a best.ckpt that a kill left stale. `record` is that of `latest`."""
        if not self.last.exists():
            note(f"  {self.last} is missing, so the run goes on from {self.best.name}")
            _copy(self.best, self.last)
        elif (best := self.summary(self.best)) is None or best.record.steps < record.steps:
            self._keep_if_best(record)

    def amend(self, checkpoint: Path, record: TrainingRecord) -> None:
        """Replace a checkpoint's record, and keep its weights."""
        from voxkiln.train.importing.from_checkpoint import OWN_KEY, load_checkpoint

        content = load_checkpoint(checkpoint, mapped=False)
        content[OWN_KEY]["record"] = record.model_dump(by_alias=True)
        self.write(checkpoint, content, record)

    def write(self, checkpoint: Path, content: dict[str, Any], record: TrainingRecord) -> None:
        import torch

        with replacing(checkpoint) as scratch, scratch.open("wb") as stream:
            torch.save(content, stream)
        if checkpoint == self.last:
            self.saved(record)

    def close_round(self) -> None:
        """Keep the best and the last checkpoint of the round that has ended in a folder of their own."""
        folder = self._unused("round")
        _copy(self.last, folder / self.last.name)
        for path in (self.best, self.best.with_suffix(".json")):
            if path.exists():
                path.rename(folder / path.name)

    def _unused(self, kind: str) -> Path:
        folder = next(path for number in count(1) if not (path := self.folder / f"{kind}-{number}").exists())
        folder.mkdir()
        return folder

    def set_aside(self) -> Path:
        """Make room for a new run without deleting the old one."""
        earlier = self._unused("earlier")
        for path in (
            self.best,
            self.best.with_suffix(".json"),
            *(self.folder / name for name in ("samples", *get_args(LoggerName))),
            *self._steps(),
            *self.folder.glob("round-[0-9]*"),
            self.last,
            self.last.with_suffix(".json"),
        ):
            if path.exists():
                path.rename(earlier / path.name)
        return earlier


def _copy(source: Path, name: Path) -> None:
    """Copy and never link, since writing to one name would change both. The summary needs the time stamp kept."""
    with replacing(name) as scratch:
        shutil.copy2(source, scratch)


def _stamp(checkpoint: Path) -> list[int]:
    status = checkpoint.stat()
    return [status.st_size, status.st_mtime_ns]


def _summarised(checkpoint: Path, record: TrainingRecord) -> Summary:
    summary = Summary(stamp=_stamp(checkpoint), sha256=sha256(checkpoint), record=record)
    write_json(checkpoint.with_suffix(".json"), summary.model_dump(by_alias=True))
    return summary
