"""The entries of a review, from the account that `segment` writes of its clips and of the speech that it left out."""

from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel, field_validator

from voxkiln.runtime.storage import leaves_its_folder
from voxkiln.train.review.entries import Doubt, Entry


class Stretch(BaseModel):
    source: str
    start: float
    end: float
    text: str
    # Relative to the corpus folder.
    file: str
    heard: str | None = None
    doubts: list[str] = []
    reason: str | None = None

    @field_validator("file")
    @classmethod
    def _is_inside(cls, file: str) -> str:
        if leaves_its_folder(file):
            raise ValueError("the file is outside the corpus folder")
        return file


class Account(BaseModel):
    """The part of segments.json that a review needs."""

    clips: list[Stretch]
    audio_left_out: list[Stretch]

    def entries(self, folder: Path) -> Iterator[Entry]:
        for stretch in (*self.clips, *self.audio_left_out):
            audio = folder.absolute() / stretch.file
            yield Entry(
                audio.stem,
                stretch.text,
                str(audio),
                seconds=stretch.end - stretch.start,
                heard=stretch.heard,
                doubts=() if stretch.reason else tuple(Doubt("segmenting", doubt) for doubt in stretch.doubts),
                left_out=stretch.reason,
                origin=f"{stretch.source} at {int(stretch.start // 60)}:{stretch.start % 60:04.1f}",
            )
