"""Scores as they are stored between the eval stage and the report. None means not measured."""

import json
from pathlib import Path

from pydantic import BaseModel

from voxkiln.runtime.storage import read_json, write_json

SCORES = "scores.json"
# A clone's baselines: the voice that the fit began with and, if only a style was fitted, a fit of the weights too.
STARTING_VOICE, FULL_FIT = "starting voice", "full fit"
# The subject that a build scores, and a trained voice's baseline.
BUILT, BASE_VOICE = "bundle", "base voice"
SHORT_CER = "Short-utterance CER"
# The measures for which lower is better, with their names in prose.
ERROR_RATES = {"WER": "word error rate", "CER": "character error rate", SHORT_CER: "error rate on short utterances"}


class Errors(BaseModel):
    edits: int
    length: int


class AlignedSpan(BaseModel):
    """A span of aligned text. `meant` equals `heard` where the recogniser heard it right."""

    meant: str
    heard: str


class SentenceScore(BaseModel):
    text: str
    seconds: float
    # Relative to the scores' folder. Only the utterances that the report shows keep their audio.
    audio: str | None = None
    fault: str | None = None
    # Why the voice refused to say the sentence. Every word then counts as an error.
    refusal: str | None = None
    heard: str | None = None
    words: Errors | None = None
    characters: Errors | None = None
    differences: list[AlignedSpan] = []
    utmos: float | None = None
    dnsmos: float | None = None
    dnsmos_p808: float | None = None
    distill_mos: float | None = None
    log_mel_db: float | None = None
    speaker_similarity: float | None = None

    @property
    def audible(self) -> bool:
        return not (self.fault or self.refusal)

    @property
    def errors(self) -> Errors | None:
        """Word errors, or character errors in a language that is scored by characters."""
        return self.words or self.characters


class Cost(BaseModel):
    bytes: int
    load_seconds: float
    first_audio_seconds: float
    cold_real_time_factor: float
    real_time_factor: float
    peak_memory_bytes: int | None


class Reference(BaseModel):
    """The other speech with the lowest error rate, which shows how well the recogniser knows the language."""

    name: str
    cer: float


class Likeness(BaseModel):
    """Mean cosines with the reference recordings, between passages of about the same length."""

    # The subject's similarity as a share of the speaker's own.
    share: float
    similarity: float
    # What the speaker's other recordings score.
    own_similarity: float
    model: str
    # Whether this speaker model was in the loss that the voice was fitted with, which inflates the score.
    flattered: bool = False


class Result(BaseModel):
    """One subject, in one language and voice."""

    name: str
    label: str
    language: str
    voice: str | None = None
    # None for recordings, and `files` for another system's speech.
    target: str | None = None
    intelligible: bool | None = None
    intelligible_reason: str = "it was not judged"
    reference: Reference | None = None
    wer: float | None = None
    cer: float | None = None
    # The error rate on the short utterances, and the reference's rate on the same utterances.
    short_cer: float | None = None
    short_reference: Reference | None = None
    utmos: float | None = None
    dnsmos: float | None = None
    dnsmos_p808: float | None = None
    distill_mos: float | None = None
    # Against the baseline.
    log_mel_db: float | None = None
    # Against the recordings.
    speaker_similarity: float | None = None
    likeness: Likeness | None = None
    pitch_hz: float | None = None
    periodicity: float | None = None
    frame_buzz: float | None = None
    cost: Cost | None = None
    # Measure -> why it is None.
    not_measured: dict[str, str] = {}
    sentences: list[SentenceScore] = []
    short_utterances: list[SentenceScore] = []

    @property
    def who(self) -> str:
        return " ".join(filter(None, (self.name, self.voice, self.language)))

    @property
    def answer(self) -> str:
        return f"{json.dumps(self.intelligible)} on {self.target} for {self.who}: {self.intelligible_reason}"


class Comparison(BaseModel):
    """A subject's score less the baseline's on the same sentences, with its 95% interval if there are enough."""

    name: str
    baseline: str
    language: str
    measure: str
    sentences: int
    difference: float
    low: float | None
    high: float | None

    @property
    def is_worse(self) -> bool:
        """Whether the whole interval lies on the bad side of zero."""
        if self.low is None or self.high is None:
            return False
        return self.low > 0 if self.measure in ERROR_RATES else self.high < 0


class Example(BaseModel):
    """One sentence that the report plays, in each subject's version."""

    language: str
    voice: str | None
    utterances: dict[str, SentenceScore]


class Scores(BaseModel):
    results: list[Result] = []
    comparisons: list[Comparison] = []
    worst: list[Example] = []
    samples: list[Example] = []
    # A recording that the voice did not learn from, and each subject saying the same words.
    beside_recording: Example | None = None
    misheard_short: list[Example] = []
    # Role -> the model and version that filled it.
    scorers: dict[str, str] = {}
    # The subjects under test. The other subjects are baselines and recordings.
    judged: list[str] = []
    # Why each measure that was required is absent.
    unmeasured: list[str] = []

    @property
    def intelligible(self) -> bool | None:
        answers = {result.intelligible for result in self.results if result.name in self.judged}
        return False if False in answers else True if answers == {True} else None

    def answers(self) -> list[str]:
        """A line for each judged result, saying whether it is intelligible."""
        return [result.answer for result in self.results if result.name in self.judged] or ["null: it was not scored"]

    def save(self, folder: Path) -> None:
        write_json(folder / SCORES, self.model_dump())

    @classmethod
    def open(cls, folder: Path) -> "Scores":
        return cls.model_validate(read_json(folder / SCORES))
