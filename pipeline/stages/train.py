"""The train stage: the trainer, with eval's scorers as the judge of its checkpoints."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydantic import Field

from voxkiln.eval.accuracy import character_errors, pooled_rate
from voxkiln.eval.options import ALL, EvalOptions
from voxkiln.eval.panel import Panel
from voxkiln.eval.penalties import sound_penalties
from voxkiln.eval.recogniser import Whisper
from voxkiln.runtime.errors import InputError, unknown
from voxkiln.runtime.extras import require_extra
from voxkiln.train.options import TrainOptions
from voxkiln.train.prepared import Prepared
from voxkiln.train.run import Attempt
from voxkiln.train.stage import train


class TrainStageOptions(TrainOptions):
    eval: EvalOptions = Field(exclude=True)


@dataclass(frozen=True)
class ListeningJudge:
    options: EvalOptions
    language: str

    @property
    def name(self) -> str:
        return f"signal measures and {self._whisper.name}" if self._whisper else "signal measures"

    def penalties(self, attempts: Sequence[Attempt], hop_length: int) -> dict[str, float]:
        spoken, recorded = [attempt.spoken for attempt in attempts], [attempt.recorded for attempt in attempts]
        penalties = sound_penalties(spoken, recorded, hop_length)
        if whisper := self._whisper:
            heard = (self._panel.heard(whisper, clip, self.language) for clip in spoken)
            errors = (character_errors(a.text, text, self.language) for a, text in zip(attempts, heard, strict=True))
            penalties["characters"] = min(1.0, pooled_rate(errors) or 0.0)
        return penalties

    @cached_property
    def _panel(self) -> Panel:
        return Panel(self.options)

    @cached_property
    def _whisper(self) -> Whisper | None:
        try:
            require_extra("eval", "Judging")
        except InputError:
            return None
        whisper = self._panel.recogniser_for(self.language)
        return None if isinstance(whisper, str) else whisper


def run(options: TrainStageOptions, out: Path, prepared: Path, base: Path | None = None) -> None:
    data = Prepared.open(prepared)
    voices = data.speakers or ["default"]
    for voice in options.eval.voice or ():
        # Eval would find this out only after the training.
        if (voice,) != ALL and voice not in voices:
            raise unknown("eval.voice", str(voice), voices)
    train(options, out, data, base, ListeningJudge(options.eval, data.language))
