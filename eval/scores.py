"""Scores as they are stored between the eval stage and the report. None means not measured."""

from pathlib import Path

from pydantic import BaseModel

from voxkiln.runtime.storage import read_json, write_json

SCORES = "scores.json"


class SentenceScore(BaseModel):
    text: str
    seconds: float
    # Relative to the scores' folder. Only the first takes of a long run keep their audio.
    audio: str | None = None
    heard: str | None = None
    wer: float | None = None
    cer: float | None = None
    fault: str | None = None


class Result(BaseModel):
    name: str
    label: str
    language: str
    voice: str | None
    target: str | None
    wer: float | None
    cer: float | None
    utmos: float | None = None
    real_time_factor: float | None
    pitch_hz: float | None
    periodicity: float | None
    frame_buzz: float | None
    # Measure -> why it is None.
    not_measured: dict[str, str]
    sentences: list[SentenceScore]


class Scores(BaseModel):
    results: list[Result] = []
    recogniser: str | None = None

    def save(self, folder: Path) -> None:
        write_json(folder / SCORES, self.model_dump())

    @classmethod
    def open(cls, folder: Path) -> "Scores":
        return cls.model_validate(read_json(folder / SCORES))
