"""The inputs of a run. They are pickled for each training process, so they hold no tensors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol, Self

import numpy as np
from numpy.typing import NDArray

from voxkiln.runtime import Speech
from voxkiln.runtime.bundle.speaking import Speaking
from voxkiln.runtime.storage import digest
from voxkiln.runtime.text.language_codes import without_region
from voxkiln.train.data.prepared import Prepared
from voxkiln.train.loop.checkpoints import Checkpoints
from voxkiln.train.loop.record import Measures, TrainingRecord
from voxkiln.train.options import TrainOptions


@dataclass(frozen=True)
class ValidationSample:
    """A held-out sentence, from the voice in training and from its speaker."""

    text: str
    spoken: Speech
    recorded: Speech
    # The symbol index of each frame of `spoken`.
    alignment: NDArray[np.int64]


@dataclass(frozen=True)
class SpokenText:
    text: str
    speech: Speech


class CheckpointScorer(Protocol):
    """Ranks checkpoints. The pipeline supplies the implementation."""

    @property
    def name(self) -> str:
        """Raises InputError if a scoring model cannot be loaded."""

    def on_the_cpu(self) -> "CheckpointScorer":
        """The same scorer, which leaves every GPU alone."""

    def check_transcripts(self, data: Prepared) -> None:
        """Raise InputError if the recordings say other rows' texts."""

    def measures(self, said: Sequence[SpokenText], speaker: Sequence[Speech]) -> Measures:
        """`speaker` holds other recordings of the one speaker whom `said` should sound like, or nothing."""

    def penalties(self, samples: Sequence[ValidationSample], hop_length: int) -> dict[str, float]:
        """Those that compare each sample with its recording. The smallest sum is the best voice."""


@dataclass(frozen=True)
class Run:
    options: TrainOptions
    data: Prepared
    base: Path | None
    checkpoints: Checkpoints
    # The JSON values that distinguish this model from others.
    model: list[object]
    scorer: CheckpointScorer
    speaking: Speaking

    @property
    def identity(self) -> str:
        return digest([self.data.identity, *self.model])

    @property
    def model_identity(self) -> str:
        return digest([self.data.sample_rate, without_region(self.data.language), *self.model])

    def keeping_split_of(self, record: TrainingRecord | None) -> Self:
        return replace(self, data=record.fingerprint.split(self.data)) if record and record.fingerprint else self
