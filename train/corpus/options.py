"""The options of the prepare stage, which `check` shares."""

from pathlib import Path
from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, field_validator

from voxkiln.runtime.options import ExistingPath, ListOf, Options
from voxkiln.runtime.storage import leaves_its_folder
from voxkiln.runtime.text.table import DELIMITERS


class MetadataOptions(Options):
    """How to read the transcript file. An option that is None is worked out from the file."""

    # Relative to the corpus folder, or an absolute path.
    file: str | Path | None = None
    encoding: str | None = None
    delimiter: Literal["bar", "tab", "semicolon", "comma"] | None = None
    quoting: Literal["csv", "none"] | None = None
    columns: ListOf[Literal["id", "text", "raw", "speaker", "skip"]] | None = None
    # Only these speakers' rows are used.
    speakers: ListOf[str] | None = None

    def wants(self, speaker: str | None) -> bool:
        return not self.speakers or speaker in self.speakers

    @field_validator("file")
    @classmethod
    def _is_inside_or_absolute(cls, file: str | Path | None) -> str | Path | None:
        # A stage is keyed on the content of the corpus folder and of each Path, so a file elsewhere has to be a Path.
        if file and (path := Path(file).expanduser()).is_absolute():
            if not path.is_file():
                raise ValueError(f"{path} is not a file. Check the path")
            return path
        if file and leaves_its_folder(str(file)):
            raise ValueError("give a path inside the corpus folder, relative to it, or an absolute path")
        return file and str(file)

    @field_validator("encoding")
    @classmethod
    def _is_an_encoding(cls, encoding: str | None) -> str | None:
        try:
            "a".encode(encoding or "utf-8")
        except LookupError:
            raise ValueError("no such encoding; try cp1252, cp1251, shift_jis, gbk or euc-kr") from None
        return encoding

    @field_validator("delimiter", mode="before")
    @classmethod
    def _by_name(cls, value: object) -> object:
        return next((name for name, mark in DELIMITERS.items() if value in (mark, repr(mark)[1:-1])), value)

    @field_validator("columns")
    @classmethod
    def _has_id_and_text(cls, roles: tuple[str, ...] | None) -> tuple[str, ...] | None:
        used = [role for role in roles or () if role != "skip"]
        if roles and (len(used) != len(set(used)) or not {"id", "text"} <= set(used)):
            raise ValueError("name id and text, and repeat only skip")
        return roles


class ClipRules(Options):
    """What `prepare` and `check` do to a clip, and which clips they take."""

    # None takes the base voice's, or 22,050.
    sample_rate: int | None = Field(None, ge=8000, le=48000)
    # Edges this far below the loudest frame are cut off. None keeps them.
    trim_db: PositiveFloat | None = 40
    # A letter or a digit can be said in a fifth of a second.
    min_seconds: float = Field(0.15, ge=0.1)
    max_seconds: PositiveFloat = 20
    # Whether to stop where the texts do not fit the recordings, and to reject a text that only describes a sound.
    check_fit: bool = True


class CorpusOptions(Options):
    language: str | None = None
    # None takes the one that a dataset or the base was made with by phoonnx, and otherwise eSpeak.
    phonemizer: str | None = None
    lexicon: ExistingPath | None = None
    metadata: MetadataOptions = MetadataOptions()
    audio: ClipRules = ClipRules()
    # How many clips to hold out. None takes 5%, at least 3 and at most 100.
    held_out: NonNegativeInt | None = None
    # The name of the speaker of all the recordings, to add that speaker to a voice.
    speaker: str | None = None


class TrainingCorpus(CorpusOptions):
    data: ExistingPath | None
    language: str


class PrepareOptions(TrainingCorpus):
    # These two only make the stage run again when the phonemizer changes, or a file outside `data` that it names.
    phonemizer_version: str | None = None
    outside_files: str | None = None
