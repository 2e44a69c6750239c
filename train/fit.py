"""Set a training run up, and run it to its limit."""

import logging
import warnings
from pathlib import Path
from typing import Any

import lightning
import torch
from lightning.pytorch.plugins.environments import LightningEnvironment  # type: ignore[attr-defined]
from lightning.pytorch.plugins.io import TorchCheckpointIO
from torch.utils.tensorboard import SummaryWriter

from voxkiln.runtime.console import note
from voxkiln.runtime.errors import InputError
from voxkiln.train import starting_point
from voxkiln.train.batches import BucketedBatches, Clips, load_batches
from voxkiln.train.checkpoints import Checkpoints
from voxkiln.train.defaults import Settings, settings_for
from voxkiln.train.module import VitsModule
from voxkiln.train.options import TrainOptions
from voxkiln.train.posterior_fit import fit_posterior
from voxkiln.train.prepared import Prepared
from voxkiln.train.sources.from_checkpoint import load_checkpoint
from voxkiln.train.supervisor import Supervisor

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


def fit(options: TrainOptions, data: Prepared, base: Path | None, checkpoints: Checkpoints, identity: str) -> None:
    torch.manual_seed(options.trainer.seed)
    resuming = checkpoints.last.is_file()
    if resuming:
        start = starting_point.from_checkpoint(checkpoints.last)
    elif base:
        start = starting_point.from_base(base, options.model.discriminator_shrink, data, identity)
    else:
        start = starting_point.from_scratch(options.model, data, identity)
    record, settings = start.record, settings_for(options.trainer, start.record)
    if record.share_done(settings.max_steps, settings.max_time) >= 1:
        note(f"  already trained for {record.steps} steps; set trainer.max_steps= or trainer.max_time= to go on")
        return
    record.device = settings.device_name
    note(f"  {f'resuming at step {record.steps}' if resuming else 'starting'} {_plan(settings)}")

    hop, frames = start.generator.size.hop_length, options.trainer.segment_frames
    clips, held_out = (Clips(data, start.voice, hop, frames, held_out=choice) for choice in (False, True))
    lengths = [clip.samples for clip in clips.clips]
    batches = BucketedBatches(lengths, settings.batch_size, options.trainer.seed, record.steps)
    module = VitsModule(start.generator, start.discriminators, start.voice, settings, record, batches.per_epoch)
    loader = load_batches(clips, batches, GPU_BATCHES_AHEAD if settings.device == "cuda" else 0)

    with SummaryWriter(checkpoints.tensorboard) as board, warnings.catch_warnings():
        # Lightning advises on loaders and epochs, which the endless, step-seeded sampler already settles.
        warnings.filterwarnings("ignore", module="lightning")
        logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)
        supervisor = Supervisor(module, held_out, checkpoints, board)
        if not resuming and "enc_q.shortcut.weight" in record.fresh:
            module.to(settings.device).eval()
            sentences = [start.voice.ids(clip.symbols) for clip in clips.clips[:1000]]
            seconds = settings.max_time and settings.max_time * POSTERIOR_TIME_SHARE
            fit_posterior(module.model_g, module.spectra, sentences, options.trainer.posterior_frames, seconds)
        trainer = lightning.Trainer(
            accelerator=settings.device,
            devices=1,
            max_epochs=-1,
            callbacks=[supervisor],
            plugins=[_SafeCheckpointIO(), LightningEnvironment()],
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        try:
            with supervisor.saving_on_interrupt(trainer):
                trainer.fit(module.train(), loader, ckpt_path=checkpoints.last if resuming else None)
        except torch.OutOfMemoryError:
            raise InputError(
                f"{settings.device_name} ran out of memory at trainer.batch_size={settings.batch_size}. "
                "Lower it, and the run resumes from its last checkpoint."
            ) from None
    if supervisor.interrupted:
        if options.restart:
            note("  leave restart=true out when you go on, or the run starts over again")
        raise KeyboardInterrupt


def _plan(settings: Settings) -> str:
    limits = [f"{settings.max_steps} steps"] if settings.max_steps else []
    limits += [f"{settings.max_time / 60:g} minutes"] if settings.max_time else []
    return f"on {settings.device_name}, batch {settings.batch_size}, until {' or '.join(limits)} in all"
