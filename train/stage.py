"""Start, resume or skip a run, and hand on the checkpoint to export. torch is imported only if there is work."""

from contextlib import suppress
from functools import partial
from pathlib import Path

from voxkiln.runtime.bundle.origin import Origin
from voxkiln.runtime.console import note, warn
from voxkiln.runtime.errors import DownloadFailed
from voxkiln.runtime.storage import digest, link
from voxkiln.train.adapt.requirements import is_adapting
from voxkiln.train.data.prepared import Prepared
from voxkiln.train.distributed.ranks import Flag, Rank, node_number, run_ranks
from voxkiln.train.importing.files import CHECKPOINT, SourceFiles
from voxkiln.train.loop.checkpoints import Checkpoints
from voxkiln.train.loop.inheriting import inherited_speaking
from voxkiln.train.loop.resuming import earlier_record
from voxkiln.train.loop.run import CheckpointScorer, Run
from voxkiln.train.options import TrainOptions

OWN_SIMILARITY_CLIPS = 16


def train(options: TrainOptions, out: Path, data: Prepared, base: Path | None, scorer: CheckpointScorer) -> None:
    trainer, adapting = options.trainer, is_adapting(options, has_base=base is not None)
    origin = SourceFiles(base).origin if base else None
    # Without defaults, so that a field added to Architecture later leaves this as it is.
    model: list[object] = [origin.sha256 if origin else options.model.model_dump(mode="json", exclude_defaults=True)]
    model += [options.adapt.model_dump(), trainer.seed] if adapting else []
    model += [speaker] if base and (speaker := SourceFiles(base).speaker) is not None else []
    speaking = inherited_speaking(options, base, data.language).declared(options.lexicon, options.speed)
    run = Run(options, data, base, Checkpoints(options.checkpoints.expanduser()), model, scorer, speaking)
    if node_number(trainer.nodes):
        run_ranks(partial(_fit, run), trainer.nodes, trainer.devices)
        return

    run.checkpoints.tidy()
    record = earlier_record(run)
    if adapting and record:
        note("  already adapted")
    elif adapting:
        from voxkiln.train.adapt.adaptation import adapt

        # Adapting needs no recogniser, so it goes on without one.
        with suppress(DownloadFailed):
            scorer.check_transcripts(data)
        adapt(run)
    # Other machines wait to be told that there is nothing to do.
    elif (
        record
        and trainer.nodes == 1
        and not record.awaits_scoring
        and (why := record.why_finished(*record.limits(trainer.max_steps, trainer.max_time), trainer.patience))
    ):
        note(f"  {why}")
    else:
        # Where other processes train, this one must hold no memory on their cards.
        own = scorer if trainer.nodes * trainer.devices == 1 else scorer.on_the_cpu()
        if data.split(held_out=True):
            note(f"  checkpoints are scored by {own.name}")
        if record is None:
            own.check_transcripts(data)
        try:
            run_ranks(partial(_fit, run), trainer.nodes, trainer.devices)
        except KeyboardInterrupt:
            if options.restart:
                note("  leave restart=true out when you go on, or the run starts over again")
            raise
    _hand_on(run, out)


def _fit(run: Run, rank: Rank, stop: Flag) -> None:
    from voxkiln.train.loop.fit import fit

    fit(run, rank, stop)


def _hand_on(run: Run, out: Path) -> None:
    checkpoints, chosen = run.checkpoints, run.checkpoints.last
    summary = checkpoints.summary()
    assert summary is not None
    last, best = summary.record, summary.record.best
    if run.options.trainer.keep == "best" and best and best.step != last.steps:
        if better := checkpoints.summary(checkpoints.best):
            note(f"  exporting step {best.step} of {last.steps}, which did best; trainer.keep=last takes the last")
            chosen, summary = checkpoints.best, better
        else:
            warn(f"{checkpoints.best} is missing, so the last checkpoint is exported")
    if summary.record.caveat:
        warn(summary.record.caveat)

    base = SourceFiles(run.base) if run.base else None
    link(chosen, out / CHECKPOINT)
    Origin(name=chosen.name, sha256=summary.sha256, base=base.origin if base else None).save(out)
    # Other symbols would have begun a new round, so the phonemizer still agrees, if the voice learnt its symbols.
    if last.adaptation is None and not last.absent_speakers:
        SourceFiles(out).same_reading_file.touch()
    # Pass on the clips that neither trained this run nor chose its checkpoint, since eval has to score it on those.
    data = run.keeping_split_of(last).data
    unseen = data.for_the_final_scores if last.adaptation is None else data.split(held_out=True)
    # A few training clips show how alike the speaker's own recordings are.
    learnt = sorted(data.split(held_out=False), key=lambda clip: digest(clip.id))[:OWN_SIMILARITY_CLIPS]
    held_out = data.model_copy(update={"folder": out, "clips": [*unseen, *learnt]})
    held_out.save()
    for audio in {clip.audio for clip in held_out.clips}:
        link(data.folder / audio, out / audio)
