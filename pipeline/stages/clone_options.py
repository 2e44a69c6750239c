"""The options of the stages in clone.py, which loads torch."""

from pathlib import Path

from pydantic import Field

from voxkiln.export.sources import SourceOptions

# The folder in `out=` that keeps a clone's voice file and weights.
FITTED = "fitted"


class FoldOptions(SourceOptions):
    """`source` is the stock model."""

    # What the voice is called after its language and sex, as in af_anna.
    name: str | None = None


class KeepOptions(FoldOptions):
    folder: Path = Field(exclude=True)
