"""How a run is doing on the held-out clips, told to the terminal, TensorBoard and the record."""

from functools import partial
from pathlib import Path

import torch
from torch.utils.tensorboard import SummaryWriter

from voxkiln.runtime import Speech
from voxkiln.runtime.console import note
from voxkiln.train.data.batches import Clips
from voxkiln.train.importing.from_checkpoint import read_checkpoint_voice
from voxkiln.train.loop.module import VitsModule
from voxkiln.train.loop.record import CheckpointScore, HeldOut
from voxkiln.train.loop.run import Run, ValidationSample
from voxkiln.train.vits.generator import Generator

SAMPLES_LOGGED = 3
# Enough to tell checkpoints apart, and few enough for a recogniser on a CPU.
CLIPS_SCORED = 12


class Validation:
    def __init__(self, module: VitsModule, held_out: Clips, run: Run, board: SummaryWriter) -> None:
        self._module, self._record = module, module.record
        self._held_out = held_out
        self._scorer, self._checkpoints = run.scorer, run.checkpoints
        self._board = board

    @property
    def can_score(self) -> bool:
        return len(self._held_out) > 0

    def log(self, group: str, values: dict[str, float]) -> None:
        for name, value in values.items():
            self._board.add_scalar(f"{group}/{name}", value, self._record.steps)

    def validate(self, when: str) -> None:
        if not len(self._held_out):
            return
        record = self._record
        losses = self._module.held_out_losses(self._held_out)
        record.held_out = [entry for entry in record.held_out if entry.when != when]
        record.held_out.append(HeldOut(when=when, step=record.steps, losses=losses))
        note(f"  held-out loss {when}, step {record.steps}: {figures(losses)}")
        self.log("held_out", losses)
        for clip, sample in self._samples(self._module.model_g, SAMPLES_LOGGED).items():
            self._board.add_audio(f"held_out/{clip}", sample.spoken.samples, record.steps, sample.spoken.sample_rate)

    def score(self, generator: Generator) -> None:
        """The last checkpoint's, once that is safely on disk: a scorer can fail, or run out of memory."""
        record, checkpoints = self._record, self._checkpoints
        kept = checkpoints.summary(checkpoints.best)
        if kept is None:
            record.best = None
        elif record.best is None or (record.best.step, record.best.judge) != (kept.record.steps, self._scorer.name):
            record.best = self._scored(self.stored(checkpoints.best), kept.record.steps)
            note(f"  {checkpoints.best.name} is scored again, by {self._scorer.name}: penalty {record.best.total:.2f}")
        record.consider(score := self._scored(generator, record.steps))
        shown = {"total": score.total, **score.penalties}
        note(f"  penalty {figures(shown)}{'; the best so far' if record.best is score else ''}")
        self.log("penalty", shown)

    def stored(self, checkpoint: Path) -> Generator:
        generator = read_checkpoint_voice(checkpoint, self._module.voice).speaking_generator()
        return generator.to(self._module.settings.device)

    def _scored(self, generator: Generator, step: int) -> CheckpointScore:
        samples = self._samples(generator, CLIPS_SCORED)
        penalties = self._scorer.penalties(list(samples.values()), self._module.spectra.hop_length)
        return CheckpointScore(step=step, judge=self._scorer.name, penalties=penalties)

    @torch.no_grad()
    def _samples(self, generator: Generator, most: int) -> dict[str, ValidationSample]:
        """Spread over the held-out clips, and so over their speakers."""
        clips, voice, training, samples = self._held_out, self._module.voice, generator.training, {}
        tensor = partial(torch.tensor, device=next(generator.parameters()).device)
        scales = tensor([voice.noise_scale, voice.length_scale, voice.noise_w])
        generator.eval()
        for number in range(0, len(clips), -(-len(clips) // most)):
            clip = clips.clips[number]
            ids = voice.ids(clip.symbols)
            torch.manual_seed(0)
            audio = generator.speak(tensor([ids]), tensor([len(ids)]), scales, tensor([clips.speaker(number)])).audio
            spoken, recorded = audio[0, 0].cpu().numpy(), clips.recording(number)
            samples[clip.id] = ValidationSample(
                clip.text, Speech(spoken, voice.sample_rate), Speech(recorded, voice.sample_rate)
            )
        generator.train(training)
        return samples


def figures(losses: dict[str, float]) -> str:
    return ", ".join(f"{name} {value:.3g}" if name != "total" else f"{value:.2f}" for name, value in losses.items())
