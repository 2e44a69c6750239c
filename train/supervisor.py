"""Between steps: keep the clock, unfreeze the voice, log, save, and stop at the limit."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import lightning
from lightning.pytorch.utilities.exceptions import SIGTERMException
from torch.utils.tensorboard import SummaryWriter

from voxkiln.runtime.console import SECONDS_BETWEEN_LOG_LINES, note
from voxkiln.runtime.storage import replacing
from voxkiln.train.batches import Clips
from voxkiln.train.checkpoints import Checkpoints
from voxkiln.train.module import VitsModule
from voxkiln.train.record import HeldOut

SAMPLES_LOGGED = 3


class Supervisor(lightning.Callback):
    def __init__(self, module: VitsModule, held_out: Clips, checkpoints: Checkpoints, board: SummaryWriter) -> None:
        self._module, self._record, self._settings = module, module.record, module.settings
        self._held_out = held_out
        self._checkpoints = checkpoints
        self._board = board
        self._clock_zero = time.monotonic() - self._record.seconds
        self._last_saved = self._last_line = self._record.seconds
        self.interrupted = False

    @property
    def share_done(self) -> float:
        return self._record.share_done(self._settings.max_steps, self._settings.max_time)

    @contextmanager
    def saving_on_interrupt(self, trainer: lightning.Trainer) -> Iterator[None]:
        """The first Ctrl-C or SIGTERM lets the step finish and be saved. A second one stops at once."""

        def handle(*_: object) -> None:
            if self.interrupted:
                raise KeyboardInterrupt
            self.interrupted = True
            note("  stopping after this step")

        numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
        previous = {number: signal.signal(number, handle) for number in numbers}
        try:
            yield
        except SIGTERMException:
            # Lightning's own answer to the signal, between two steps. It would exit with status 0.
            if self._last_saved != self._record.seconds:
                self._save(trainer)
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)

    def on_train_start(self, *_: object, **__: object) -> None:
        if self._record.steps == 0:
            self._measure("at the start")

    def on_train_batch_start(self, *_: object, **__: object) -> None:
        record, options = self._record, self._settings.options
        # Decided afresh each step, so that a short trial does not use up the frozen phase of the run that follows.
        share = record.share_frozen(self._settings.max_steps, self._settings.max_time)
        frozen = bool(record.fresh) and share < options.frozen_share and record.frozen_steps < options.frozen_steps
        if record.frozen and not frozen:
            self._measure("when unfrozen")
        record.frozen = frozen

    def on_train_batch_end(self, trainer: lightning.Trainer, *_: object, **__: object) -> None:
        record, now = self._record, time.monotonic() - self._clock_zero
        record.frozen_seconds += now - record.seconds if record.frozen else 0
        record.seconds = now
        for name, value in (self._module.latest | {"learning_rate": self._module.rate("sound")}).items():
            self._board.add_scalar(f"train/{name}", value, record.steps)
        if record.seconds - self._last_line >= SECONDS_BETWEEN_LOG_LINES:
            self._last_line = record.seconds
            phase = ", voice frozen" if record.frozen else ""
            note(f"  step {record.steps} ({min(1, self.share_done):.0%}{phase}): {_figures(self._module.latest)}")
        trainer.should_stop = self.interrupted or self.share_done >= 1
        if trainer.should_stop or record.seconds - self._last_saved >= self._settings.options.checkpoint_every:
            # A scheduler that sends SIGTERM does not wait long.
            if not self.interrupted:
                self._measure("latest")
            self._save(trainer)

    def _measure(self, when: str) -> None:
        if not len(self._held_out):
            return
        record = self._record
        losses = self._module.held_out_losses(self._held_out)
        record.held_out = [entry for entry in record.held_out if entry.when != when]
        record.held_out.append(HeldOut(when=when, step=record.steps, losses=losses))
        note(f"  held-out loss {when}, step {record.steps}: {_figures(losses)}")
        for name, value in losses.items():
            self._board.add_scalar(f"held_out/{name}", value, record.steps)
        for clip in self._held_out.clips[:SAMPLES_LOGGED]:
            audio = self._module.sample(clip.symbols)
            self._board.add_audio(f"held_out/{clip.id}", audio, record.steps, self._module.voice.sample_rate)

    def _save(self, trainer: lightning.Trainer) -> None:
        self._record.caveat = self._record.honest_caveat()
        with replacing(self._checkpoints.last) as scratch:
            trainer.save_checkpoint(scratch, weights_only=False)
        self._last_saved = self._record.seconds


def _figures(losses: dict[str, float]) -> str:
    return ", ".join(f"{name} {value:.3g}" if name != "total" else f"{value:.2f}" for name, value in losses.items())
