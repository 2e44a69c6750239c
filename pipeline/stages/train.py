"""The train stage: the trainer, with eval's scorers to rank its checkpoints."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path

from pydantic import Field

from voxkiln.eval.acoustics.penalties import sound_penalties
from voxkiln.eval.options import ALL, EvalOptions
from voxkiln.eval.scorers.suite import Scorers
from voxkiln.eval.scorers.whisper import Whisper
from voxkiln.eval.similarity import likeness_of, passages
from voxkiln.eval.text.accuracy import character_errors, pooled_rate, word_errors
from voxkiln.pipeline.stages.wrong_texts import Transcribed, wrong_texts
from voxkiln.runtime import Speech
from voxkiln.runtime.audio.samples import fault_in
from voxkiln.runtime.errors import InputError, unknown
from voxkiln.runtime.extras import require_extra
from voxkiln.train.data.prepared import Prepared
from voxkiln.train.loop.checkpoints import Checkpoints
from voxkiln.train.loop.record import Measures
from voxkiln.train.loop.run import SpokenText, ValidationSample
from voxkiln.train.options import TrainOptions
from voxkiln.train.stage import train


class TrainStageOptions(TrainOptions):
    eval: EvalOptions = Field(exclude=True)
    check_fit: bool = Field(True, exclude=True)


@dataclass(frozen=True)
class PenaltyScorer:
    options: EvalOptions
    language: str
    check_fit: bool = True

    def __getstate__(self) -> dict[str, object]:
        """Each training process loads its own models."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def name(self) -> str:
        return f"signal measures and {self._whisper.name}" if self._whisper else "signal measures"

    def on_the_cpu(self) -> "PenaltyScorer":
        return replace(self, options=self.options.model_copy(update={"device": "cpu"}))

    def check_transcripts(self, data: Prepared) -> None:
        if not self.check_fit or data.synthetic or data.phonemizer == "phonemes" or not (whisper := self._whisper):
            return
        clips = [Transcribed(clip.id, clip.text, data.folder / clip.audio) for clip in data.clips]
        if why := wrong_texts(clips, lambda clip: self._scorers.heard(whisper, clip, self.language), self.language):
            raise InputError(why)

    def penalties(self, samples: Sequence[ValidationSample], hop_length: int) -> dict[str, float]:
        spoken, recorded = [sample.spoken for sample in samples], [sample.recorded for sample in samples]
        return sound_penalties(spoken, recorded, hop_length)

    def measures(self, said: Sequence[SpokenText], speaker: Sequence[Speech]) -> Measures:
        clips = [each.speech for each in said]
        return Measures(
            likeness=self._likeness(clips, speaker),
            naturalness=self._naturalness(clips),
            word_errors=self._word_errors(said),
        )

    def _likeness(self, clips: Sequence[Speech], speaker: Sequence[Speech]) -> float | None:
        if not speaker or isinstance(model := self._scorers.speaker, str):
            return None
        if all(fault_in(clip.samples) for clip in clips):
            return 0.0
        likeness = likeness_of(speaker, clips, [], model=model, scorers=self._scorers)
        return likeness.share if likeness else None

    def _naturalness(self, clips: Sequence[Speech]) -> float | None:
        """By Distill-MOS, which hears a poor decoder best, or else by UTMOS or DNSMOS. A faulty clip scores 1."""
        scorers = self._scorers
        score: Callable[[Speech], float]
        if not isinstance(distill_mos := scorers.distill_mos, str):
            score = distill_mos.score
        elif not isinstance(utmos := scorers.utmos, str):
            score = utmos.score
        elif not isinstance(dnsmos := scorers.dnsmos, str):
            score = lambda clip: dnsmos.score(clip)[0]  # noqa: E731
        else:
            return None
        # The predictors are unreliable on a word or two, so short clips are joined.
        faulty = [1.0 for clip in clips if fault_in(clip.samples)]
        return statistics.fmean([*map(score, passages(clips)), *faulty])

    def _word_errors(self, said: Sequence[SpokenText]) -> float | None:
        """A language that is written without spaces is judged by its characters."""
        if not (whisper := self._whisper):
            return None
        heard = self._scorers.heard_each(whisper, (each.speech for each in said), self.language)
        pairs = [(each.text, text, self.language) for each, text in zip(said, heard, strict=True)]
        words = pooled_rate(word_errors(*pair) for pair in pairs)
        return pooled_rate(character_errors(*pair) for pair in pairs) if words is None else words

    @cached_property
    def _scorers(self) -> Scorers:
        return Scorers(self.options)

    @cached_property
    def _whisper(self) -> Whisper | None:
        try:
            require_extra("eval", "Judging")
        except InputError:
            return None
        whisper = self._scorers.recogniser_for(self.language)
        return None if isinstance(whisper, str) else whisper


def run(options: TrainStageOptions, out: Path, prepared: Path, base: Path | None = None) -> None:
    data = Prepared.open(prepared)
    earlier = _earlier_speakers(options, base)
    voices = [*earlier, *data.names] if earlier or options.speaker else data.speakers or ["default"]
    for voice in options.eval.voice or ():
        # Eval would find this out only after the training.
        if (voice,) != ALL and voice not in voices:
            raise unknown("eval.voice", str(voice), voices)
    train(options, out, data, base, PenaltyScorer(options.eval, data.language, options.check_fit))


def _earlier_speakers(options: TrainStageOptions, base: Path | None) -> list[str]:
    if not options.eval.voice:
        return []
    from voxkiln.train.importing.from_checkpoint import checkpoint_voice, load_checkpoint
    from voxkiln.train.importing.source import read_source_voice

    if (last := Checkpoints(options.checkpoints.expanduser()).latest).exists() and not options.restart:
        return list(checkpoint_voice(last, load_checkpoint(last)).speakers)
    return list(read_source_voice(base).speakers) if base else []
