"""What travels with a model's weights: its name, its terms, and how it was trained."""

import re
from pathlib import Path
from typing import Self

from pydantic import BaseModel, Field, field_validator

from voxkiln.runtime.options import ExistingPath, Options
from voxkiln.runtime.storage import require_size
from voxkiln.runtime.text.files import decode

LARGEST_LICENCE_BYTES = 200_000


class Release(Options):
    name: str | None = None
    license: str | None = Field(None, max_length=200)
    credit: str | None = Field(None, max_length=2000)
    dataset: str | None = Field(None, max_length=500)

    @field_validator("name")
    @classmethod
    def _fits_a_file_name(cls, name: str | None) -> str | None:
        # Piper's names are split at their hyphens.
        if name is not None and not re.fullmatch(r"\w{1,40}", name):
            raise ValueError("it becomes part of a file name, so use up to 40 letters, digits and underscores")
        return name


class Terms(BaseModel):
    covers: str
    terms: str
    # The full text of the licence, so that a checkpoint needs no file beside it.
    text: str | None = None
    # The name of the licence's file in a bundle, unless that name is taken.
    file: str = "LICENSE"


class Round(BaseModel):
    """Training on one corpus, or adapting to it."""

    # The model that this round started from. None if it continued the previous round or started from scratch.
    base: str | None = None
    steps: int
    adapted: bool = False
    device: str = ""
    clips: int
    corpus_seconds: float
    speakers: list[str] = []
    dataset: str | None = None
    # The voice that spoke the corpus, if no person did.
    synthetic: str | None = None


class History(BaseModel):
    release: Release = Release()
    license_text: str | None = None
    # The terms of the voices that this voice was made from, oldest first.
    inherited: list[Terms] = []
    rounds: list[Round] = []
    # The most recent ancestor that is on the hub, as OWNER/NAME.
    base_model: str | None = None

    def declared(self, release: Release, license_text: str | None) -> Self:
        """Apply the fields that `release` sets, and keep the rest. A change of licence drops the old licence's text."""
        given = release.model_dump(include=set(Release.model_fields), exclude_none=True)
        relicensed = self.release.license is not None and release.license not in (None, self.release.license)
        text = license_text or (None if relicensed else self.license_text)
        return self.model_copy(update={"release": self.release.model_copy(update=given), "license_text": text})

    def handed_on(self, name: str) -> Self:
        """The history of a derived voice, which inherits these terms. `name` is used if this voice has no name."""
        terms = self.own_terms(self.release.name or name)
        if not self.has_terms or terms in self.inherited:
            return self
        return self.model_copy(update={"inherited": [*self.inherited, terms]})

    @property
    def has_terms(self) -> bool:
        return bool(self.release.license or self.release.credit or self.license_text)

    def own_terms(self, covers: str) -> Terms:
        licence = self.release.license or ("see its licence file" if self.license_text else "no licence is declared")
        credit = f"; credit: {self.release.credit}" if self.release.credit else ""
        return Terms(covers=covers, terms=licence + credit, text=self.license_text)


class ReleaseKeys(Release):
    license_file: ExistingPath | None = None

    @field_validator("license_file")
    @classmethod
    def _is_text(cls, file: Path | None) -> Path | None:
        if file and not file.is_file():
            raise ValueError("give a text file")
        if file:
            require_size(file, LARGEST_LICENCE_BYTES, "Give the licence as a text file.")
            decode(file.read_bytes(), str(file))
        return file

    def over(self, history: History) -> History:
        file = self.license_file
        return history.declared(self, decode(file.read_bytes(), str(file)) if file else None)
