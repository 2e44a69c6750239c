"""Set a training run up, and run it to its limit."""

import logging
import os
import warnings
from contextlib import ExitStack, redirect_stderr
from pathlib import Path
from typing import Any

import lightning
import torch
from lightning.pytorch.callbacks import Checkpoint, ModelSummary, ProgressBar
from lightning.pytorch.loggers import Logger
from lightning.pytorch.plugins.environments import LightningEnvironment  # type: ignore[attr-defined]
from lightning.pytorch.utilities.exceptions import SIGTERMException

from voxkiln.runtime.console import counted, note, warn
from voxkiln.runtime.errors import CheckFailed, InputError
from voxkiln.train.data.batches import BucketedBatches, Clips, load_batches, share_of
from voxkiln.train.data.pitch_tracks import PitchTracks
from voxkiln.train.data.spectra import Spectra
from voxkiln.train.distributed.parallel import AveragingStrategy, all_equal, joined, largest
from voxkiln.train.distributed.ranks import Flag, Rank
from voxkiln.train.importing.source import read_source_record
from voxkiln.train.loop import starting_point
from voxkiln.train.loop.checkpoint_io import SafeCheckpointIO
from voxkiln.train.loop.checkpoints import Checkpoints
from voxkiln.train.loop.defaults import Settings, device_for, device_memory, settings_for, take_card
from voxkiln.train.loop.forecast import Forecast
from voxkiln.train.loop.plugins import callbacks_for, logger_for
from voxkiln.train.loop.posterior_fit import fit_posterior
from voxkiln.train.loop.recipes import module_for
from voxkiln.train.loop.run import Run
from voxkiln.train.loop.starting_point import StartingPoint
from voxkiln.train.loop.stepping import TrainingModule
from voxkiln.train.loop.supervisor import Supervisor
from voxkiln.train.loop.validation import Validation
from voxkiln.train.source_filter.generator import SourceFilterGenerator
from voxkiln.train.source_filter.starting import start_aligner, start_decoder

# The most of a time limit that the posterior's first fit may take.
POSTERIOR_TIME_SHARE = 0.15


def fit(run: Run, rank: Rank, stop: Flag) -> None:
    """One process's part in the run. Only the first process prints messages and writes files."""
    take_card(run.options.trainer, rank.device)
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
    options, checkpoints = run.options, run.checkpoints
    torch.manual_seed(options.trainer.seed)
    resuming, memory = checkpoints.last.is_file(), device_memory(device_for(options.trainer))
    if resuming:
        start = starting_point.from_checkpoint(checkpoints.last)
    elif run.base:
        start = starting_point.from_base(run.keeping_split_of(read_source_record(run.base)))
    else:
        start = starting_point.from_scratch(run, memory)
    record = start.record
    run = run.keeping_split_of(record)
    data = run.data
    if not (all_equal(int(run.identity[:12], 16)) and all_equal(record.steps)):
        raise InputError("The machines see different data or checkpoints. Put data= and out= on a shared disk.")

    hop, lengths = start.generator.size.hop_length, [clip.samples for clip in data.split(held_out=False)]
    settings = settings_for(options.trainer, record, max(lengths) // hop)
    # A source-filter decoder takes a clip of any length. Silence after it would count towards its last symbol.
    loading = (1, PitchTracks(data, hop)) if record.decoder == "source-filter" else (settings.segment_frames, None)
    clips, held_out = (
        Clips(each, data.folder, start.voice, hop, *loading)
        for each in (data.split(held_out=False), data.for_validation)
    )
    batches = BucketedBatches(lengths, settings.batch_size * rank.count, options.trainer.seed, record.steps)
    if rank.number == 0 and not resuming:
        _start_source_filter(start, clips)
    networks = start.generator, start.discriminators
    module = module_for(*networks, start.voice, settings, record, batches.per_epoch, rank.number)
    loader = load_batches(clips, share_of(batches, rank), rank.device if settings.device == "cuda" else None)

    first = rank.number == 0
    logger, callbacks = logger_for(options, first=first), callbacks_for(options)
    validation = Validation(module.to(settings.device), clips, held_out, run, logger) if first else None
    if validation and record.awaits_scoring:
        validation.score(validation.stored(checkpoints.last))
        checkpoints.amend(checkpoints.last, record)
        checkpoints.keep_last(record, options.trainer.keep_checkpoints)
    # Only the first process knows whether that scoring used up trainer.patience.
    why = record.why_finished(settings.max_steps, settings.max_time, options.trainer.patience) if first else None
    if any(largest(why is not None)):
        note(f"  {why}")
        logger.finalize("success")
        return
    record.device = settings.device_name
    beginning = f"resuming at step {record.steps}" if resuming else "starting"
    note(f"  {beginning} {_plan(settings, rank)}, with a {record.decoder} decoder")
    if module.protected:
        note(
            f"  {counted(len(record.absent_speakers), 'speaker')} with no recordings here must not change, "
            "so only the other speakers' embeddings train. Add their recordings, or trainer.protect_speakers=false"
        )
    if validation and not record.references:
        validation.measure_references(start.base)
    supervisor = Supervisor(module, validation, checkpoints, stop)
    if first and not resuming and "enc_q.shortcut.weight" in record.fresh:
        sentences = [start.voice.ids(clip.symbols) for clip in clips.clips[:1000]]
        seconds = settings.max_time and settings.max_time * POSTERIOR_TIME_SHARE
        fit_posterior(module.eval().model_g, module.spectra, sentences, options.trainer.posterior_frames, seconds)
    # The supervisor comes last, and so saves the step at which another callback stops the run.
    trainer = _trainer(settings, rank, logger, [*callbacks, Forecast(clips), supervisor], checkpoints.folder)
    try:
        trainer.fit(module.train(), loader, ckpt_path=checkpoints.last if resuming else None)
    except SIGTERMException:
        # Lightning's answer to a signal before the first step. It would exit with status 0.
        stop.set()
    except RuntimeError as error:
        if not (isinstance(error, torch.OutOfMemoryError) or "can't allocate memory" in str(error)):
            raise
        raise InputError(
            f"{settings.device_name} ran out of memory at trainer.batch_size={settings.batch_size}. "
            "Lower it, and the run resumes from its last checkpoint."
        ) from None
    if first and supervisor.collapse:
        _go_back(module, checkpoints, supervisor.collapse)


def _start_source_filter(start: StartingPoint, clips: Clips) -> None:
    generator, voice, record = start.generator, start.voice, start.record
    if not isinstance(generator, SourceFilterGenerator):
        return
    spectra = Spectra(voice.sample_rate, generator.size.hop_length)
    if start.base is None or record.fresh_decoder:
        start_decoder(generator, clips, spectra)
    if start.base is None or "aligner.weight" in record.fresh:
        start_aligner(generator, start.base, clips, spectra, (voice.noise_scale, voice.length_scale, voice.noise_w))


def _trainer(
    settings: Settings, rank: Rank, logger: Logger, callbacks: list[lightning.Callback], folder: Path
) -> lightning.Trainer:
    def given(kind: type) -> bool:
        return any(isinstance(callback, kind) for callback in callbacks)

    return lightning.Trainer(
        accelerator=settings.device,
        devices=rank.devices,
        num_nodes=rank.nodes,
        strategy=AveragingStrategy() if rank.count > 1 else "auto",
        max_epochs=-1,
        # The only epoch never ends, so these settings make callbacks act after a validation instead.
        check_val_every_n_epoch=None,
        val_check_interval=1,
        callbacks=callbacks,
        plugins=[SafeCheckpointIO(), LightningEnvironment()],
        logger=logger,
        log_every_n_steps=settings.log_steps,
        default_root_dir=folder,
        enable_checkpointing=given(Checkpoint),
        enable_progress_bar=given(ProgressBar),
        enable_model_summary=given(ModelSummary),
    )


def _go_back(module: TrainingModule[Any], checkpoints: Checkpoints, collapse: str) -> None:
    """Roll back after a collapse, whose weights are never saved. The build then exports the best checkpoint."""
    record, settings = module.record, module.settings
    what = f"collapsed at step {record.steps}: {collapse}"
    cure = f"a trainer.learning_rate below {settings.learning_rate:g}"
    cure += ", or with trainer.precision=fp32" if settings.dtype != torch.float32 else ""
    assert record.healthy is not None
    back = checkpoints.go_back(record.healthy.step)
    # A round's starting weights have not learnt its corpus, and may be worse than the previous round's bundle.
    if back is None or (record.round_steps and record.healthy.step == record.round_steps):
        raise CheckFailed(f"Training {what}, before a good checkpoint on this corpus. Run again with {cure}.")
    warn(f"training {what}. The run is back at {back}: to go on from there, run again with {cure}")


def _plan(settings: Settings, rank: Rank) -> str:
    limits = [f"{settings.max_steps} steps"] if settings.max_steps else []
    limits += [f"{settings.max_time / 60:g} minutes"] if settings.max_time else []
    batch = f"batch {settings.batch_size}" + (f" in each of {rank.count} processes" if rank.count > 1 else "")
    return f"on {settings.device_name}, {batch}, until {' or '.join(limits)} in all"
