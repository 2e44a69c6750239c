"""How far a training run has got. It is kept in the checkpoint and, for a quick look, beside it."""

from typing import Any, Self

from pydantic import BaseModel, Field

from voxkiln.runtime.bundle.history import History, Round
from voxkiln.runtime.bundle.origin import Origin
from voxkiln.runtime.bundle.speaking import Speaking
from voxkiln.train.data.fingerprint import CorpusFingerprint
from voxkiln.train.data.text_probes import TextProbes
from voxkiln.train.vits.architecture import DecoderKind

# Below this many steps on the whole voice, do not expect the speaker to have changed, or speech from scratch.
STEPS_TO_ADAPT, STEPS_FROM_SCRATCH = 5_000, 50_000
# A new source-filter decoder needs this many steps before its speech is worth hearing.
STEPS_TO_SPEAK = 500
# The held-out loss wanders by less than this factor from one checkpoint to the next.
USUAL_RISE = 1.1


class HeldOut(BaseModel):
    when: str
    step: int
    losses: dict[str, float]


class Health(BaseModel):
    """A checkpoint's held-out loss, summed with fixed loss weights so that it compares across settings."""

    step: int
    loss: float

    def is_within(self, factor: float, earlier: Self) -> bool:
        return self.loss - earlier.loss <= (factor - 1) * abs(earlier.loss)


class Measures(BaseModel):
    """What the scorers say of some speech. None of these is a loss, and each is None where it has no scorer."""

    # The similarity to the speaker, as a share of the speaker's own.
    likeness: float | None = None
    # From 1 to 5.
    naturalness: float | None = None
    word_errors: float | None = None

    @property
    def penalties(self) -> dict[str, float]:
        """Ten points of likeness weigh as much as a quarter of a point of naturalness, or five of word errors."""
        each = {
            "likeness": None if self.likeness is None else max(0.0, 1 - self.likeness) / 2,
            "naturalness": None if self.naturalness is None else (5 - self.naturalness) / 5,
            "words": None if self.word_errors is None else min(1.0, self.word_errors),
        }
        return {name: penalty for name, penalty in each.items() if penalty is not None}


class Measured(BaseModel):
    step: int
    seconds: float
    measures: Measures


class CheckpointScore(BaseModel):
    """A checkpoint's penalties on the held-out sentences. The smallest total is the best."""

    step: int
    # The scorer's name. Penalties compare only within one process, which scores the stored best again.
    judge: str
    penalties: dict[str, float]

    @property
    def total(self) -> float:
        return sum(self.penalties.values())


class TrainingRecord(BaseModel, populate_by_name=True):
    # A digest of the data and the model. A run resumes only if this digest is unchanged.
    identity: str
    base: str | None
    synthetic: str | None
    clips: int
    corpus_seconds: float
    device: str = ""
    # The generator's parameters that the base lacked, which train alone while a HiFi-GAN voice is frozen.
    fresh: list[str] = []
    fresh_discriminators: bool = True
    frozen: bool = False
    frozen_steps: int = 0
    frozen_seconds: float = 0
    steps: int = 0
    seconds: float = 0
    held_out: list[HeldOut] = []
    best: CheckpointScore | None = None
    checkpoints_since_best: int = 0
    # The newest checkpoint that was the best, or whose loss had not jumped. A collapse goes back to it.
    healthy: Health | None = None
    # Saved as a candidate for the best, and not yet scored.
    awaits_scoring: bool = False
    # What mode=adapt measured and set. None for a trained voice.
    adaptation: dict[str, float] | None = None
    caveat: str | None = None
    # The fields below are absent from a checkpoint of the first release.
    # A digest of the model, sample rate and language. If only `identity` differs, the run starts a new round.
    model_identity: str | None = None
    # Checkpoints store this field as "roll", so a record is written with `by_alias=True`.
    fingerprint: CorpusFingerprint | None = Field(default=None, alias="roll")
    # The history before the current round, and the step and the second at which that round began.
    history: History | None = None
    round_steps: int = 0
    round_seconds: float = 0
    speakers: list[str] = []
    # The ids of the speakers who have no recordings in this round.
    absent_speakers: list[int] = []
    # The second release wrote neither `speaking` nor `text_probes`.
    speaking: Speaking | None = None
    # The ids that the phonemizer gave for the probe texts when the voice was trained.
    text_probes: TextProbes = {}
    # The fields below are absent from the checkpoints of the first three releases.
    decoder: DecoderKind = "hifi-gan"
    # The published checkpoint that the run started from in place of the base's ONNX file.
    base_checkpoint: Origin | None = None
    # The measures of the base and of the recordings, and of each checkpoint in this round.
    references: dict[str, Measures] = {}
    curve: list[Measured] = []

    @property
    def has_frozen_phase(self) -> bool:
        return bool(self.fresh) and self.decoder == "hifi-gan"

    @property
    def fresh_decoder(self) -> bool:
        return any(name.startswith("dec.") for name in self.fresh)

    def public(self) -> dict[str, Any]:
        """The fields that a bundle's manifest may publish."""
        return self.model_dump(exclude={"fingerprint", "history", "speaking", "text_probes"})

    def whole_history(self) -> History:
        history = self.history or History()
        this = Round(
            base=None if self.round_steps else self.base,
            steps=self.steps - self.round_steps,
            adapted=self.adaptation is not None,
            dataset=history.release.dataset,
            **self.model_dump(include={"device", "clips", "corpus_seconds", "speakers", "synthetic"}),
        )
        return history.model_copy(update={"rounds": [*history.rounds, *[this] * (this.steps > 0)]})

    def limits(self, max_steps: int | None, max_time: float | None) -> tuple[int | None, float | None]:
        """The limits in force. A limit that earlier rounds used up counts again from the start of this round."""
        return (
            max_steps and max_steps + self.round_steps * (max_steps <= self.round_steps),
            max_time and max_time + self.round_seconds * (max_time <= self.round_seconds),
        )

    def note_health(self, health: Health) -> None:
        if self.healthy is None or health.is_within(USUAL_RISE, self.healthy):
            self.healthy = health

    def consider(self, score: CheckpointScore, health: Health) -> None:
        """Make `score` the best if it beats `self.best`, which must come from the same scorer."""
        self.awaits_scoring = False
        if self.best is None or score.total < self.best.total:
            self.best, self.healthy, self.checkpoints_since_best = score, health, 0
        else:
            self.checkpoints_since_best += 1

    def out_of_patience(self, patience: int | None) -> bool:
        return patience is not None and self.checkpoints_since_best >= patience

    def why_finished(self, max_steps: int | None, max_time: float | None, patience: int | None) -> str | None:
        if self.share_done(max_steps, max_time) >= 1:
            return f"already trained for {self.steps} steps; raise trainer.max_steps= or trainer.max_time= past that"
        if self.out_of_patience(patience):
            return f"stopped early at step {self.steps}; raise trainer.patience= to go on"
        return None

    def share_done(self, max_steps: int | None, max_time: float | None) -> float:
        """The share of the run that is done, by whichever limit is nearer."""
        return _share(self.steps, self.seconds, max_steps, max_time)

    def seconds_left(self, max_steps: int | None, max_time: float | None, seconds_per_step: float) -> float:
        limits = [(max_steps - self.steps) * seconds_per_step] if max_steps else []
        return max(0, min(limits + ([max_time - self.seconds] if max_time else [])))

    def share_frozen(self, max_steps: int | None, max_time: float | None) -> float:
        return _share(self.frozen_steps, self.frozen_seconds, max_steps, max_time)

    def undertraining_caveat(self) -> str | None:
        trained = self.steps - self.frozen_steps
        if self.base is None:
            return (
                f"{trained} steps from scratch only test the machinery. Speech takes tens of thousands, on a GPU."
                if trained < STEPS_FROM_SCRATCH
                else None
            )
        if self.decoder == "source-filter":
            return (
                f"{trained} steps are too few for a new decoder, which needs {STEPS_TO_SPEAK} to speak clearly."
                if trained < STEPS_TO_SPEAK and self.fresh_decoder
                else None
            )
        if trained == 0:
            return f"The limit ran out while the voice was frozen, so this is {self.base} unchanged."
        if trained < STEPS_TO_ADAPT:
            return (
                f"{trained} steps do not change the speaker: expect this to sound like {self.base}, "
                "not like the recordings. With decoder=hifi-gan, a finished voice takes hours on a GPU."
            )
        return None


def _share(steps: int, seconds: float, max_steps: int | None, max_time: float | None) -> float:
    return max(steps / max_steps if max_steps else 0, seconds / max_time if max_time else 0)
