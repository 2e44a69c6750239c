"""Between steps: keep the clock, unfreeze the voice, save, and stop at the limit."""

import signal
import threading
import time

import lightning

from voxkiln.runtime.console import SECONDS_BETWEEN_LOG_LINES, note
from voxkiln.runtime.storage import replacing
from voxkiln.train.distributed.parallel import largest
from voxkiln.train.distributed.ranks import Flag
from voxkiln.train.loop.checkpoints import Checkpoints
from voxkiln.train.loop.module import VitsModule
from voxkiln.train.loop.validation import Validation, figures


class Supervisor(lightning.Callback):
    """Every process has one, and they all decide alike. Only the first validates and writes."""

    def __init__(self, module: VitsModule, validation: Validation | None, checkpoints: Checkpoints, stop: Flag) -> None:
        self._module, self._record, self._settings = module, module.record, module.settings
        self._validation = validation
        self._checkpoints = checkpoints
        self._stop = stop
        self._clock_zero = time.monotonic() - self._record.seconds
        self._last_saved = self._last_line = self._record.seconds
        self._on_sigterm = signal.getsignal(signal.SIGTERM)

    def on_train_start(self, *_: object, **__: object) -> None:
        # Lightning has put in a handler of its own, which would stop without saving.
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, self._on_sigterm)
        if self._validation and self._record.steps == 0:
            self._validation.validate("at the start")

    def on_train_batch_start(self, *_: object, **__: object) -> None:
        record, options = self._record, self._settings.options
        # Decided afresh each step, so that a short trial does not use up the frozen phase of the run that follows.
        share = record.share_frozen(self._settings.max_steps, self._settings.max_time)
        frozen = bool(record.fresh) and share < options.frozen_share and record.frozen_steps < options.frozen_steps
        if self._validation and record.frozen and not frozen:
            self._validation.validate("when unfrozen")
        record.frozen = frozen

    def on_train_batch_end(self, trainer: lightning.Trainer, *_: object, **__: object) -> None:
        record, options = self._record, self._settings.options
        now, interrupted = largest(time.monotonic() - self._clock_zero, self._stop.is_set())
        record.frozen_seconds += now - record.seconds if record.frozen else 0
        record.seconds = now
        share_done = record.share_done(self._settings.max_steps, self._settings.max_time)
        self._report(share_done)
        if interrupted:
            self._stop.set()
        trainer.should_stop = bool(interrupted) or share_done >= 1
        on_step = options.checkpoint_steps is not None and record.steps % options.checkpoint_steps == 0
        if not (trainer.should_stop or on_step or now - self._last_saved >= options.checkpoint_every):
            return
        validation = self._validation
        # A scheduler that sends SIGTERM does not wait long.
        record.awaits_scoring = validation is not None and validation.can_score and not (record.frozen or interrupted)
        self._save(trainer)
        if interrupted:
            return
        if validation:
            validation.validate("latest")
            if record.awaits_scoring:
                validation.score(self._module.model_g)
        self._save(trainer)
        if any(largest(self._validation is not None and record.out_of_patience(options.patience))):
            note(f"  stopping early: trainer.patience={options.patience} checkpoints in a row were no better")
            trainer.should_stop = True

    def _report(self, share_done: float) -> None:
        record, losses = self._record, self._module.latest
        if self._validation:
            self._validation.log("train", losses | {"learning_rate": self._module.rate("sound")})
        if record.seconds - self._last_line >= SECONDS_BETWEEN_LOG_LINES:
            self._last_line = record.seconds
            phase = ", voice frozen" if record.frozen else ""
            note(f"  step {record.steps} ({min(1, share_done):.0%}{phase}): {figures(losses)}")

    def _save(self, trainer: lightning.Trainer) -> None:
        self._last_saved = self._record.seconds
        if not trainer.is_global_zero:
            # Lightning wants every process to take part, though only the first writes.
            trainer.save_checkpoint(self._checkpoints.last, weights_only=False)
            return
        self._record.caveat = self._record.honest_caveat()
        with replacing(self._checkpoints.last) as scratch:
            trainer.save_checkpoint(scratch, weights_only=False)
        self._checkpoints.saved(self._record)
