"""Before the first step, say how long the run will take on this machine, and what it can reach."""

import statistics
import time
from typing import Any

import lightning
import torch

from voxkiln.runtime.console import duration, note, warn
from voxkiln.train.data.batches import Batch, Clips
from voxkiln.train.loop.record import STEPS_TO_SPEAK
from voxkiln.train.loop.stepping import TrainingModule

# A run of fewer steps is over before a forecast would help.
FEWEST_STEPS = 20
TIMED_BATCHES = 5
SOONER = (
    "For a voice in a few minutes, `voxkiln build clone` sounds like the speaker in Kokoro's languages, "
    "and mode=adapt gives the base the speaker's pitch, pace and timbre"
)


class Forecast(lightning.Callback):
    def __init__(self, clips: Clips) -> None:
        self._clips, self._is_given = clips, False

    def on_train_batch_start(self, trainer: lightning.Trainer, module: Any, batch: Batch, *_: object) -> None:
        if self._is_given or not trainer.is_global_zero:
            return
        self._is_given = True
        if module.record.decoder == "source-filter":
            self._time_the_run(module, batch)
        elif module.settings.device == "cpu" and module.record.base and not module.protected:
            warn(
                "on a CPU, a HiFi-GAN decoder stays much like its base, however long it trains. "
                "decoder=source-filter restart=true learns the speaker"
            )

    def _time_the_run(self, module: TrainingModule[Any], batch: Batch) -> None:
        record, settings = module.record, module.settings
        steps = settings.max_steps - record.steps if settings.max_steps else None
        if steps is None or steps >= FEWEST_STEPS:
            pace = self._seconds_for_a_step(module, batch)
            seconds = record.seconds_left(settings.max_steps, settings.max_time, pace)
            steps = round(seconds / pace)
            note(
                f"  about {steps} steps will take about {duration(seconds)} here, and scoring the checkpoints some more"
            )
            if not record.steps:
                note(f"  {SOONER}")
        if record.fresh_decoder and record.steps + steps < STEPS_TO_SPEAK:
            warn(
                f"this limit allows about {record.steps + steps} steps, and a new decoder needs {STEPS_TO_SPEAK} to "
                "speak clearly. Raise trainer.max_steps= or trainer.max_time=, or leave them out"
            )

    def _seconds_for_a_step(self, module: TrainingModule[Any], first: Batch) -> float:
        """The mean over batches of short to long clips. No weight changes."""
        by_length = sorted(range(len(self._clips)), key=lambda number: self._clips.clips[number].samples)
        self._timed(module, first)
        seconds = []
        for part in range(TIMED_BATCHES):
            start = int((part + 0.5) / TIMED_BATCHES * max(0, len(by_length) - len(first.ids)))
            batch = self._clips[by_length[start : start + len(first.ids)]].mapped(lambda each: each.to(module.device))
            # A CPU plans its convolutions at nearly every step, since the shapes differ. A GPU's shapes recur.
            seconds.append(min(self._timed(module, batch) for _ in range(2 if module.on_gpu else 1)))
        return statistics.fmean(seconds)

    def _timed(self, module: TrainingModule[Any], batch: Batch) -> float:
        started = time.monotonic()
        module.find_gradients(batch)
        module.zero_grad()
        if module.on_gpu:
            torch.cuda.synchronize()
        return time.monotonic() - started
