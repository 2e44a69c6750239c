"""The options of the stages in clone.py. They are kept apart because that module loads torch."""

from pathlib import Path

from pydantic import Field

from voxkiln.export.sources import SourceOptions

# The folder in `out=` that keeps a clone's voice file and weights.
FITTED = "fitted"


class FoldOptions(SourceOptions):
    """`source` is the stock model."""

    # The part of the voice's name that follows its language and sex: `anna` in af_anna.
    name: str | None = None


class KeepOptions(FoldOptions):
    folder: Path = Field(exclude=True)
