"""What to score, and with which recogniser."""

from pydantic import NonNegativeInt, PositiveInt

from voxkiln.runtime.options import ExistingPath, Options, PathOrName


class EvalOptions(Options):
    # None skips recognition, and the report says so.
    whisper: PathOrName | None = "small"
    sentences: ExistingPath | None = None
    count: PositiveInt | None = 20
    voice: str | None = None
    language: str | None = None
    target: str | None = None
    seed: NonNegativeInt = 0
