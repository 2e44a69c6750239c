"""Validation on the held-out clips, reported to the terminal, the logger and the training record."""

import math
from functools import partial
from pathlib import Path

import torch
from lightning.pytorch.loggers import Logger

from voxkiln.runtime import Speech
from voxkiln.runtime.console import note
from voxkiln.train.data.batches import Clips
from voxkiln.train.importing.from_checkpoint import read_checkpoint_voice
from voxkiln.train.loop.media import log_media
from voxkiln.train.loop.module import VitsModule
from voxkiln.train.loop.record import CheckpointScore, Health, HeldOut
from voxkiln.train.loop.run import Run, ValidationSample
from voxkiln.train.vits.generator import Generator
from voxkiln.train.vits.losses import WEIGHTS

SAMPLES_LOGGED = 3
# Enough to tell checkpoints apart, and few enough for a recogniser on a CPU.
CLIPS_SCORED = 12
# A multiple of the recording's length. A ruined duration predictor would otherwise ask for hours of audio.
LONGEST_SPEECH = 8


class Validation:
    def __init__(self, module: VitsModule, training: Clips, held_out: Clips, run: Run, logger: Logger) -> None:
        self._module, self._record = module, module.record
        self.can_score = len(held_out) > 0
        # Training clips cannot rank checkpoints, but they do show a collapse.
        self._clips = held_out if self.can_score else training
        self._numbers = range(len(held_out)) if self.can_score else _spread(len(training), SAMPLES_LOGGED)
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
        return _health(record.steps, losses)

    def log_samples(self) -> None:
        samples, step = self._samples(self._module.model_g, SAMPLES_LOGGED), self._record.steps
        log_media(samples, self._checkpoints.samples_at(step), self._logger, step)

    def score(self, generator: Generator, health: Health | None = None) -> None:
        """Score the last checkpoint. It must be on disk first, since a scorer can fail or run out of memory."""
        record, checkpoints = self._record, self._checkpoints
        kept = checkpoints.summary(checkpoints.best)
        if kept is None:
            record.best = None
        elif not self._best_is_comparable:
            # The recogniser, the measure or the device may have changed since the best checkpoint was scored.
            best = self.stored(checkpoints.best)
            record.best = self._scored(best, _health(kept.record.steps, self._losses(best)))
            note(f"  {checkpoints.best.name} is scored again, by {self._scorer.name}: penalty {record.best.total:.2f}")
        self._best_is_comparable = True
        health = health or _health(record.steps, self._losses(generator))
        record.consider(score := self._scored(generator, health), health)
        shown = {"total": score.total, **score.penalties}
        note(f"  penalty {figures(shown)}{'; the best so far' if record.best is score else ''}")
        self.log("penalty", shown)

    def stored(self, checkpoint: Path) -> Generator:
        generator = read_checkpoint_voice(checkpoint, self._module.voice).speaking_generator()
        return generator.to(self._module.settings.device)

    def _losses(self, generator: Generator) -> dict[str, float]:
        return self._module.held_out_losses(generator, (self._clips[[number]] for number in self._numbers))

    def _scored(self, generator: Generator, health: Health) -> CheckpointScore:
        samples = self._samples(generator, CLIPS_SCORED)
        penalties = self._scorer.penalties(list(samples.values()), self._module.spectra.hop_length)
        # A logarithm, since only the ratio between two checkpoints' losses means anything.
        loss = math.log10(max(1.0, health.loss)) if math.isfinite(health.loss) else math.inf
        return CheckpointScore(step=health.step, judge=self._scorer.name, penalties=penalties | {"loss": loss})

    @torch.no_grad()
    def _samples(self, generator: Generator, most: int) -> dict[str, ValidationSample]:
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


def _health(step: int, losses: dict[str, float]) -> Health:
    return Health(step=step, loss=sum(WEIGHTS[name] * losses[name] for name in ("mel", "kl", "duration")))


def figures(losses: dict[str, float]) -> str:
    return ", ".join(f"{name} {value:.3g}" if name != "total" else f"{value:.2f}" for name, value in losses.items())
