"""Between steps: keep the clock, unfreeze the voice, validate, save, and stop at the limit or on a collapse.

Lightning's ModelCheckpoint and Timer would not do: ModelCheckpoint cannot score a file after saving it, and the
clock has to be in the record, where the frozen phase and the other processes read it.
"""

import math
import signal
import threading
import time
from typing import Any

import lightning
import torch

from voxkiln.runtime.console import SECONDS_BETWEEN_LOG_LINES, duration, note
from voxkiln.runtime.storage import replacing
from voxkiln.train.distributed.parallel import largest
from voxkiln.train.distributed.ranks import Flag
from voxkiln.train.loop.checkpoints import Checkpoints
from voxkiln.train.loop.record import Health
from voxkiln.train.loop.stepping import ACOUSTIC_GROUP, TrainingModule
from voxkiln.train.loop.validation import Validation, figures


class Supervisor(lightning.Callback):
    """Every process has a supervisor, and they all decide alike. Only the first process validates and writes."""

    def __init__(
        self, module: TrainingModule[Any], validation: Validation | None, checkpoints: Checkpoints, stop: Flag
    ) -> None:
        self._module, self._record, self._settings = module, module.record, module.settings
        self._validation = validation
        self._checkpoints = checkpoints
        self._stop = stop
        self._clock_zero = time.monotonic() - self._record.seconds
        self._last_saved = self._last_line = self._record.seconds
        self._on_sigterm = signal.getsignal(signal.SIGTERM)
        # What went wrong, if the run ended in a collapse.
        self.collapse: str | None = None

    def on_train_start(self, *_: object, **__: object) -> None:
        # Lightning has put in a handler of its own, which would stop without saving.
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, self._on_sigterm)
        record = self._record
        if self._validation and record.healthy is None:
            record.note_health(self._validation.measure("latest" if record.steps else "at the start"))
            if record.steps:
                self._checkpoints.keep_last(record, self._settings.options.keep_checkpoints)
            else:
                self._validation.log_samples()
        self._first_step, self._started = record.steps, time.monotonic()

    def on_train_batch_start(self, *_: object, **__: object) -> None:
        record, options = self._record, self._settings.options
        # Decided afresh each step, so that a short trial does not use up the frozen phase of the run that follows.
        share = record.share_frozen(self._settings.max_steps, self._settings.max_time)
        frozen = record.has_frozen_phase and share < options.frozen_share and record.frozen_steps < options.frozen_steps
        if self._validation and record.frozen and not frozen:
            self._validation.measure("when unfrozen")
        record.frozen = frozen

    def on_train_batch_end(self, trainer: lightning.Trainer, *_: object, **__: object) -> None:
        record, options = self._record, self._settings.options
        now, interrupted, told = largest(time.monotonic() - self._clock_zero, self._stop.is_set(), trainer.should_stop)
        record.frozen_seconds += now - record.seconds if record.frozen else 0
        record.seconds = now
        if interrupted:
            self._stop.set()
        share_done = record.share_done(self._settings.max_steps, self._settings.max_time)
        trainer.should_stop = bool(interrupted or told) or share_done >= 1
        every = self._settings.checkpoint_steps
        on_step = every is not None and record.steps % every == 0
        saving = trainer.should_stop or on_step or now - self._last_saved >= options.checkpoint_every
        if not saving and record.steps % self._settings.log_steps:
            return
        self._report(share_done)
        if any(largest(self._module.has_diverged())):
            self.collapse = "the loss is not finite"
        elif interrupted:
            # A scheduler that sends SIGTERM does not wait long.
            self._save(trainer)
        elif saving:
            self._checkpoint(trainer)
        trainer.should_stop |= self.collapse is not None

    def _checkpoint(self, trainer: lightning.Trainer) -> None:
        record, validation, patience = self._record, self._validation, self._settings.options.patience
        health = validation.measure("latest") if validation else None
        self.collapse = trainer.strategy.broadcast(self._collapse_in(health) if health else None)
        if self.collapse:
            return
        if health:
            record.note_health(health)
        record.awaits_scoring = validation is not None and validation.can_score and not record.frozen
        self._save(trainer)
        if validation:
            validation.log_samples()
            if record.awaits_scoring:
                validation.score(self._module.model_g, health)
        self._tell_callbacks(trainer)
        self._save(trainer)
        if any(largest(validation is not None and record.out_of_patience(patience))):
            note(f"  stopping early: trainer.patience={patience} checkpoints in a row were no better")
            trainer.should_stop = True

    def _collapse_in(self, health: Health) -> str | None:
        healthy, factor = self._record.healthy, self._settings.options.collapse_factor
        if not math.isfinite(health.loss):
            return "the held-out loss is not finite"
        if healthy and factor and not health.is_within(factor, healthy):
            return f"its loss on whole clips went from {healthy.loss:.1f} to {health.loss:.1f}"
        return None

    def _tell_callbacks(self, trainer: lightning.Trainer) -> None:
        """Validation is not Lightning's loop here, so callbacks such as EarlyStopping have to be told of it."""
        metrics = trainer.strategy.broadcast(self._validation.metrics if self._validation else {})
        trainer.callback_metrics.update({name: torch.tensor(value) for name, value in metrics.items()})
        for hook in ("start", "epoch_start", "epoch_end", "end"):
            for callback in trainer.callbacks:  # type: ignore[attr-defined]
                getattr(callback, f"on_validation_{hook}")(trainer, self._module)

    def _report(self, share_done: float) -> None:
        record, settings = self._record, self._settings
        if not self._validation:
            return
        losses = {name: float(value) for name, value in self._module.latest.items()}
        self._validation.log("train", losses | {"learning_rate": self._module.rate(ACOUSTIC_GROUP)})
        if record.seconds - self._last_line >= SECONDS_BETWEEN_LOG_LINES:
            self._last_line = record.seconds
            pace = (time.monotonic() - self._started) / (record.steps - self._first_step)
            left = duration(record.seconds_left(settings.max_steps, settings.max_time, pace))
            phase = ", voice frozen" if record.frozen else ""
            note(f"  step {record.steps} ({min(1, share_done):.0%}, about {left} left{phase}): {figures(losses)}")

    def _save(self, trainer: lightning.Trainer) -> None:
        self._last_saved = self._record.seconds
        if not trainer.is_global_zero:
            # Lightning wants every process to take part, though only the first writes.
            trainer.save_checkpoint(self._checkpoints.last, weights_only=False)
            return
        self._record.caveat = self._record.undertraining_caveat()
        with replacing(self._checkpoints.last) as scratch:
            trainer.save_checkpoint(scratch, weights_only=False)
        self._checkpoints.saved(self._record)
        self._checkpoints.keep_last(self._record, self._settings.options.keep_checkpoints)
