"""Set a training run up, and run it to its limit."""

import logging
import os
import warnings
from contextlib import ExitStack, nullcontext, redirect_stderr
from pathlib import Path
from typing import Any

import lightning
import torch
from lightning.pytorch.plugins.environments import LightningEnvironment  # type: ignore[attr-defined]
from lightning.pytorch.plugins.io import TorchCheckpointIO
from lightning.pytorch.utilities.exceptions import SIGTERMException
from torch.utils.tensorboard import SummaryWriter

from voxkiln.runtime.console import note
from voxkiln.runtime.errors import InputError
from voxkiln.train.data.batches import BucketedBatches, Clips, load_batches, share_of
from voxkiln.train.distributed.parallel import AveragingStrategy, all_equal, joined, largest
from voxkiln.train.distributed.ranks import Flag, Rank
from voxkiln.train.importing.from_checkpoint import load_checkpoint
from voxkiln.train.loop import starting_point
from voxkiln.train.loop.defaults import Settings, device_for, settings_for
from voxkiln.train.loop.module import VitsModule
from voxkiln.train.loop.posterior_fit import fit_posterior
from voxkiln.train.loop.run import Run
from voxkiln.train.loop.supervisor import Supervisor
from voxkiln.train.loop.validation import Validation

# The most of a time limit that the posterior's first fit may take.
POSTERIOR_TIME_SHARE = 0.15
GPU_BATCHES_AHEAD = 4


class _SafeCheckpointIO(TorchCheckpointIO):
    """Streams to the file, where Lightning would first hold it all in memory, and never unpickles code."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, *_: object, **__: object) -> None:
        # Given a path, torch writes the scratch file's random name into the archive.
        with Path(path).open("wb") as stream:
            torch.save(checkpoint, stream)

    def load_checkpoint(self, path: Any, *_: object, **__: object) -> dict[str, Any]:
        return load_checkpoint(Path(path), mapped=False)


def fit(run: Run, rank: Rank, stop: Flag) -> None:
    """One process's part in the run. All but the first keep quiet, and write nothing."""
    with joined(rank, device_for(run.options.trainer)), ExitStack() as stack:
        if rank.number:
            stack.enter_context(redirect_stderr(stack.enter_context(Path(os.devnull).open("w", encoding="utf-8"))))
        # Lightning advises on loaders and epochs, which the endless, step-seeded sampler already settles.
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", module="lightning")
        for name in ("lightning.pytorch", "lightning.fabric"):
            logging.getLogger(name).setLevel(logging.ERROR)
        _fit(run, rank, stop)
    if stop.is_set():
        raise KeyboardInterrupt


def _fit(run: Run, rank: Rank, stop: Flag) -> None:
    options, data, checkpoints = run.options, run.data, run.checkpoints
    torch.manual_seed(options.trainer.seed)
    resuming = checkpoints.last.is_file()
    if resuming:
        start = starting_point.from_checkpoint(checkpoints.last)
    elif run.base:
        start = starting_point.from_base(run.base, options.model.discriminator_shrink, data, run.identity)
    else:
        start = starting_point.from_scratch(options.model, data, run.identity)
    record, settings = start.record, settings_for(options.trainer, start.record)
    if not (all_equal(int(run.identity[:12], 16)) and all_equal(record.steps)):
        raise InputError("The machines see different data or checkpoints. Put data= and out= on a shared disk.")

    hop, frames = start.generator.size.hop_length, options.trainer.segment_frames
    clips, held_out = (Clips(data, start.voice, hop, frames, held_out=choice) for choice in (False, True))
    lengths = [clip.samples for clip in clips.clips]
    batches = BucketedBatches(lengths, settings.batch_size * rank.count, options.trainer.seed, record.steps)
    networks = start.generator, start.discriminators
    module = VitsModule(*networks, start.voice, settings, record, batches.per_epoch, rank.number)
    loader = load_batches(clips, share_of(batches, rank), GPU_BATCHES_AHEAD if settings.device == "cuda" else 0)

    first = rank.number == 0
    with SummaryWriter(checkpoints.tensorboard) if first else nullcontext() as board:
        validation = Validation(module, held_out, run, board) if board else None
        if validation and record.awaits_scoring:
            validation.score(validation.stored(checkpoints.last))
            checkpoints.amend_last(record)
        # Only the first process knows whether that used up the patience.
        why = record.why_finished(settings.max_steps, settings.max_time, options.trainer.patience) if first else None
        if any(largest(why is not None)):
            note(f"  {why}")
            return
        record.device = settings.device_name
        note(f"  {f'resuming at step {record.steps}' if resuming else 'starting'} {_plan(settings, rank)}")
        supervisor = Supervisor(module, validation, checkpoints, stop)
        if first and not resuming and "enc_q.shortcut.weight" in record.fresh:
            module.to(settings.device).eval()
            sentences = [start.voice.ids(clip.symbols) for clip in clips.clips[:1000]]
            seconds = settings.max_time and settings.max_time * POSTERIOR_TIME_SHARE
            fit_posterior(module.model_g, module.spectra, sentences, options.trainer.posterior_frames, seconds)
        trainer = lightning.Trainer(
            accelerator=settings.device,
            devices=rank.devices,
            num_nodes=rank.nodes,
            strategy=AveragingStrategy() if rank.count > 1 else "auto",
            max_epochs=-1,
            callbacks=[supervisor],
            plugins=[_SafeCheckpointIO(), LightningEnvironment()],
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        try:
            trainer.fit(module.train(), loader, ckpt_path=checkpoints.last if resuming else None)
        except SIGTERMException:
            # Lightning's answer to a signal before the first step. It would exit with status 0.
            stop.set()
        except torch.OutOfMemoryError:
            raise InputError(
                f"{settings.device_name} ran out of memory at trainer.batch_size={settings.batch_size}. "
                "Lower it, and the run resumes from its last checkpoint."
            ) from None


def _plan(settings: Settings, rank: Rank) -> str:
    limits = [f"{settings.max_steps} steps"] if settings.max_steps else []
    limits += [f"{settings.max_time / 60:g} minutes"] if settings.max_time else []
    batch = f"batch {settings.batch_size}" + (f" in each of {rank.count} processes" if rank.count > 1 else "")
    return f"on {settings.device_name}, {batch}, until {' or '.join(limits)} in all"
