"""The train stage: the trainer, with eval's scorers to rank its checkpoints."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path

from pydantic import Field

from voxkiln.eval.acoustics.penalties import sound_penalties
from voxkiln.eval.options import ALL, EvalOptions
from voxkiln.eval.scorers.suite import Scorers
from voxkiln.eval.scorers.whisper import Whisper
from voxkiln.eval.text.accuracy import character_errors, pooled_rate
from voxkiln.runtime import Speech
from voxkiln.runtime.audio.files import read_audio
from voxkiln.runtime.errors import InputError, unknown
from voxkiln.runtime.extras import require_extra
from voxkiln.runtime.storage import digest
from voxkiln.train.corpus.misfit import MISFIT_CURE
from voxkiln.train.data.prepared import Prepared
from voxkiln.train.loop.checkpoints import Checkpoints
from voxkiln.train.loop.run import ValidationSample
from voxkiln.train.options import TrainOptions
from voxkiln.train.stage import train

CLIPS_HEARD = 5
# Shares of a text's characters.
CLEARLY_RIGHT, CLEARLY_WRONG = 0.3, 0.6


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

    def check_transcripts(self, data: Prepared) -> None:
        """Lengths cannot tell sentences of one length apart. A poor recogniser matches no text, and so blames none."""
        if not self.check_fit or data.synthetic or data.phonemizer == "phonemes" or not (whisper := self._whisper):
            return
        texts, wrong, right = [clip.text for clip in data.clips], [], 0
        for clip in sorted(data.clips, key=lambda clip: digest(clip.id))[:CLIPS_HEARD]:
            heard = self._scorers.heard(whisper, Speech(*read_audio(data.folder / clip.audio)), self.language)
            if self._misheard(clip.text, heard) < CLEARLY_RIGHT:
                right += 1
            elif (others := difflib.get_close_matches(heard, texts, 1)) and self._misheard(
                others[0], heard
            ) < CLEARLY_RIGHT:
                wrong += [(clip, others[0])] if self._misheard(clip.text, heard) > CLEARLY_WRONG else []
            if max(right, len(wrong)) > CLIPS_HEARD // 2:
                break
        if len(wrong) > max(right, 1):
            clip, said = wrong[0]
            raise InputError(
                f"Most texts do not fit their recordings: {clip.id} says {said[:50]!r}, not {clip.text[:50]!r}.\n"
                + MISFIT_CURE
            )

    def _misheard(self, text: str, heard: str) -> float:
        errors = character_errors(text, heard, self.language)
        return errors.edits / max(1, errors.length)

    def penalties(self, samples: Sequence[ValidationSample], hop_length: int) -> dict[str, float]:
        spoken, recorded = [sample.spoken for sample in samples], [sample.recorded for sample in samples]
        penalties = sound_penalties(spoken, recorded, hop_length)
        if whisper := self._whisper:
            heard = (self._scorers.heard(whisper, clip, self.language) for clip in spoken)
            errors = (character_errors(a.text, text, self.language) for a, text in zip(samples, heard, strict=True))
            penalties["characters"] = min(1.0, pooled_rate(errors) or 0.0)
        return penalties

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
    from voxkiln.train.importing.reading import read_source_voice

    if (last := Checkpoints(options.checkpoints.expanduser()).latest).exists() and not options.restart:
        return list(checkpoint_voice(last, load_checkpoint(last)).speakers)
    return list(read_source_voice(base).speakers) if base else []
