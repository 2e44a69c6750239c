"""What to do with the run that `out=` already holds: go on with it, grow it, set it aside or refuse."""

from dataclasses import replace

from voxkiln.runtime.bundle.speaking import Speaking
from voxkiln.runtime.console import note
from voxkiln.runtime.errors import InputError
from voxkiln.train.data.fingerprint import CorpusFingerprint
from voxkiln.train.importing.files import SourceFiles
from voxkiln.train.loop.record import TrainingRecord
from voxkiln.train.loop.run import Run


def earlier_record(run: Run) -> TrainingRecord | None:
    """The record of the run to resume. Another run is set aside if it is an adaptation, or if restart=true."""
    checkpoints = run.checkpoints
    summary = None if run.options.restart else checkpoints.summary(checkpoints.latest)
    if summary and (changes := _changes(run, summary.record)) is not None:
        if summary.record.adaptation is None and run.options.decoder not in ("auto", summary.record.decoder):
            raise InputError(
                f"{checkpoints.latest} has a {summary.record.decoder} decoder. Leave decoder= out to go on with it. "
                "restart=true sets it aside and starts over."
            )
        checkpoints.mend(record := summary.record)
        if (kept := run.keeping_split_of(record).data) != run.data:
            note(f"  {len(kept.split(held_out=True))} held out, since each clip keeps the split that it had before")
        if changes:
            from voxkiln.train.loop.growing import grow

            note(f"  the corpus has changed since step {record.steps}: {'; '.join(changes)}")
            record = grow(run.keeping_split_of(record))
        return _with_current_settings(run, record)
    if summary and summary.record.adaptation is None:
        raise InputError(
            f"{checkpoints.latest} was trained on other data or another model. To keep what it has learnt, choose "
            f"another out= and add base={checkpoints.latest}. restart=true sets it aside and starts over."
        )
    if checkpoints.latest.exists():
        if run.base and SourceFiles(run.base).model.parent == checkpoints.folder.resolve():
            raise InputError(f"Starting over would move the base out of {checkpoints.folder}. Choose another out=.")
        note(f"  the earlier run is now in {checkpoints.set_aside()}")
    return None


def _changes(run: Run, record: TrainingRecord) -> list[str] | None:
    """How the corpus has changed since `record`, or None if the record belongs to a different run."""
    if record.fingerprint is None or record.adaptation is not None:
        if record.identity == run.keeping_split_of(record).identity:
            return []
        return None if record.adaptation is not None else _another_phonemizer(run, record)
    joins = run.options.speaker is not None or (len(run.data.names) == 1 and record.speakers)
    known = run.data.names and run.data.names[0] in {entry.speaker for entry in record.fingerprint.entries(gone=True)}
    continues = record.fingerprint.mostly_overlaps(run.data) or (joins and not known)
    if record.model_identity == run.model_identity and continues:
        return record.fingerprint.changes(run.data)
    return None


def _another_phonemizer(run: Run, record: TrainingRecord) -> list[str] | None:
    """Detect a changed phonemizer, the only change that a checkpoint without a fingerprint can reveal."""
    from voxkiln.train.importing.from_checkpoint import checkpoint_voice, load_checkpoint

    voice = checkpoint_voice(run.checkpoints.latest, load_checkpoint(run.checkpoints.latest))
    then = run.data.model_copy(update=voice.model_dump(include={"phonemizer", "phonemizer_language"}))
    return CorpusFingerprint.of(then).changes(run.data) if replace(run, data=then).identity == record.identity else None


def _with_current_settings(run: Run, record: TrainingRecord) -> TrainingRecord:
    """Store the `release.` keys, the lexicon and the speed in the checkpoints, and fill in older checkpoints."""
    checkpoints = run.checkpoints
    if record.history is None:
        from voxkiln.train.loop.starting_point import starting_history

        history = starting_history(run)
        record.fingerprint, record.model_identity = CorpusFingerprint.of(run.data), run.model_identity
    else:
        history = run.options.release.over(record.history)

    def is_outdated(stored: TrainingRecord) -> bool:
        return stored.history != history or (stored.speaking or Speaking()) != run.speaking

    update: dict[str, object] = {"history": history, "speaking": run.speaking}
    if is_outdated(record):
        checkpoints.amend(checkpoints.last, record := record.model_copy(update=update))
    if (best := checkpoints.summary(checkpoints.best)) and is_outdated(best.record):
        update |= {"fingerprint": record.fingerprint, "model_identity": record.model_identity}
        checkpoints.amend(checkpoints.best, best.record.model_copy(update=update))
    return record
