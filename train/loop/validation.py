"""Validation on the held-out clips, reported to the terminal, the logger and the training record."""

import math
from functools import partial
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch.loggers import Logger

from voxkiln.runtime import Speech
from voxkiln.runtime.console import note
from voxkiln.train.data.batches import Clips
from voxkiln.train.importing.from_checkpoint import read_checkpoint_voice
from voxkiln.train.loop.media import log_media
from voxkiln.train.loop.record import CheckpointScore, Health, HeldOut, Measured, Measures
from voxkiln.train.loop.run import Run, SpokenText, ValidationSample
from voxkiln.train.loop.stepping import TrainingModule
from voxkiln.train.vits.generator import BaseGenerator

SAMPLES_LOGGED = 3
# Enough to tell checkpoints apart, and few enough for a recogniser on a CPU.
CLIPS_SCORED = 12
# A multiple of the recording's length. A ruined duration predictor would otherwise ask for hours of audio.
LONGEST_SPEECH = 8
FORMATS = {"likeness": ".0%", "naturalness": ".2f", "word_errors": ".1%"}


class Validation:
    def __init__(self, module: TrainingModule[Any], training: Clips, held_out: Clips, run: Run, logger: Logger) -> None:
        self._module, self._record = module, module.record
        self.can_score = len(held_out) > 0
        # Training clips cannot rank checkpoints, but they do show a collapse.
        self._clips = held_out if self.can_score else training
        self._numbers = range(len(held_out)) if self.can_score else _spread(len(training), SAMPLES_LOGGED)
        # Likeness is measured against training clips, where those are of one speaker.
        is_one = len({clip.speaker for clip in training.clips}) == 1
        numbers = _spread(len(training), CLIPS_SCORED) if is_one else ()
        self._speaker = [Speech(training.recording(number), module.voice.sample_rate) for number in numbers]
        self._scorer, self._checkpoints = run.scorer, run.checkpoints
        self._logger = logger
        self._best_is_comparable = False
        # The newest value under each name that has been logged.
        self.metrics: dict[str, float] = {}

    def log(self, group: str, values: dict[str, float]) -> None:
        named = {f"{group}/{name}": value for name, value in values.items()}
        self.metrics |= named
        self._logger.log_metrics(named, self._record.steps)
        self._logger.save()

    def measure(self, when: str) -> Health:
        """The held-out loss of the weights in training."""
        record, losses = self._record, self._losses(self._module.model_g)
        if self.can_score:
            record.held_out = [entry for entry in record.held_out if entry.when != when]
            record.held_out.append(HeldOut(when=when, step=record.steps, losses=losses))
            note(f"  held-out loss {when}, step {record.steps}: {figures(losses)}")
            self.log("held_out", losses)
        return self._health(record.steps, losses)

    def log_samples(self) -> None:
        samples, step = self._samples(self._module.model_g, SAMPLES_LOGGED), self._record.steps
        log_media(samples, self._checkpoints.samples_at(step), self._logger, step)

    def score(self, generator: BaseGenerator, health: Health | None = None) -> None:
        """Score the last checkpoint. It must be on disk first, since a scorer can fail or run out of memory."""
        record, checkpoints = self._record, self._checkpoints
        kept = checkpoints.summary(checkpoints.best)
        if kept is None:
            record.best = None
        elif not self._best_is_comparable:
            # The recogniser, the measure or the device may have changed since the best checkpoint was scored.
            best = self.stored(checkpoints.best)
            record.best = self._scored(best, self._health(kept.record.steps, self._losses(best)))[0]
            note(f"  {checkpoints.best.name} is scored again, by {self._scorer.name}: penalty {record.best.total:.2f}")
        self._best_is_comparable = True
        health = health or self._health(record.steps, self._losses(generator))
        score, measures = self._scored(generator, health)
        record.consider(score, health)
        record.curve.append(Measured(step=health.step, seconds=record.seconds, measures=measures))
        shown = {"total": score.total, **score.penalties}
        if compared := _beside(measures, record.references):
            note(f"  step {health.step}: {compared}")
        note(f"  penalty {figures(shown)}{'; the best so far' if record.best is score else ''}")
        self.log("penalty", shown)
        self.log("measures", measures.model_dump(exclude_none=True))

    def measure_references(self, base: BaseGenerator | None) -> None:
        """Score the recordings, and the base, on the sentences that the checkpoints will speak."""
        if not self.can_score:
            return
        clips, rate, references = self._clips, self._module.voice.sample_rate, self._record.references
        if base:
            references["base"] = self._measures(self._samples(base.to(self._module.settings.device), CLIPS_SCORED))
        numbers = _spread(len(clips), CLIPS_SCORED)
        recorded = [SpokenText(clips.clips[n].text, Speech(clips.recording(n), rate)) for n in numbers]
        references["recordings"] = self._scorer.measures(recorded, self._speaker)

    def stored(self, checkpoint: Path) -> BaseGenerator:
        generator = read_checkpoint_voice(checkpoint, self._module.voice).speaking_generator()
        return generator.to(self._module.settings.device)

    def _losses(self, generator: BaseGenerator) -> dict[str, float]:
        return self._module.held_out_losses(generator, (self._clips[[number]] for number in self._numbers))

    def _scored(self, generator: BaseGenerator, health: Health) -> tuple[CheckpointScore, Measures]:
        samples = self._samples(generator, CLIPS_SCORED)
        penalties = self._scorer.penalties(list(samples.values()), self._module.spectra.hop_length)
        # A logarithm, since only the ratio between two checkpoints' losses means anything.
        loss = math.log10(max(1.0, health.loss)) if math.isfinite(health.loss) else math.inf
        measures = self._measures(samples)
        penalties = measures.penalties | penalties | {"loss": loss}
        return CheckpointScore(step=health.step, judge=self._scorer.name, penalties=penalties), measures

    def _measures(self, samples: dict[str, ValidationSample]) -> Measures:
        return self._scorer.measures([SpokenText(each.text, each.spoken) for each in samples.values()], self._speaker)

    def _health(self, step: int, losses: dict[str, float]) -> Health:
        return Health(
            step=step, loss=sum(weight * losses[name] for name, weight in self._module.health_weights.items())
        )

    @torch.no_grad()
    def _samples(self, generator: BaseGenerator, most: int) -> dict[str, ValidationSample]:
        clips, voice, training, samples = self._clips, self._module.voice, generator.training, {}
        tensor = partial(torch.tensor, device=next(generator.parameters()).device)
        scales = tensor([voice.noise_scale, voice.length_scale, voice.noise_w])
        generator.eval()
        for number in _spread(len(clips), most):
            clip = clips.clips[number]
            ids, longest = voice.ids(clip.symbols), LONGEST_SPEECH * clip.samples // generator.size.hop_length
            torch.manual_seed(0)
            spoken = generator.speak(
                tensor([ids]), tensor([len(ids)]), scales, tensor([clips.speaker(number)]), most_frames=longest
            )
            samples[clip.id] = ValidationSample(
                clip.text,
                Speech(spoken.audio[0, 0].cpu().numpy(), voice.sample_rate),
                Speech(clips.recording(number), voice.sample_rate),
                spoken.alignment[0].cpu().numpy(),
            )
        generator.train(training)
        return samples


def _spread(count: int, most: int) -> range:
    """At most `most` indices, spread evenly over the clips and so over their speakers."""
    return range(0, count, -(-count // most))


def _beside(measures: Measures, references: dict[str, Measures]) -> str:
    parts = []
    for name, value in measures.model_dump(exclude_none=True).items():
        form, others = FORMATS[name], ((whose, getattr(each, name)) for whose, each in references.items())
        beside = ", ".join(f"{whose} {other:{form}}" for whose, other in others if other is not None)
        parts.append(f"{name.replace('_', ' ')} {value:{form}}" + (f" ({beside})" if beside else ""))
    return ", ".join(parts)


def figures(losses: dict[str, float]) -> str:
    return ", ".join(f"{name} {value:.3g}" if name != "total" else f"{value:.2f}" for name, value in losses.items())
