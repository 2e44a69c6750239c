"""The train stage. It imports torch only if there is training left to do."""

from pathlib import Path

from voxkiln.runtime.console import note, warn
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.storage import digest, link, write_json
from voxkiln.train.checkpoints import Checkpoints
from voxkiln.train.options import TrainOptions
from voxkiln.train.prepared import Prepared
from voxkiln.train.sources.files import CHECKPOINT, SourceFiles


def train(options: TrainOptions, out: Path, prepared: Path, base: Path | None = None) -> None:
    data = Prepared.open(prepared)
    origin = SourceFiles(base).origin if base else None
    # Without defaults, so that a field added to Architecture later leaves this as it is.
    model = origin["sha256"] if origin else options.model.model_dump(mode="json", exclude_defaults=True)
    identity = digest([data.identity, model])
    checkpoints = Checkpoints(options.checkpoints.expanduser())
    if options.restart and checkpoints.last.exists():
        if base and SourceFiles(base).model == checkpoints.last.resolve():
            raise InputError(f"restart=true would move the base, {checkpoints.last}, aside. Choose another out=.")
        note(f"  the earlier run is now in {checkpoints.set_aside()}")

    earlier = checkpoints.summary()
    record = earlier.record if earlier else None
    if record and record.identity != identity:
        raise InputError(
            f"{checkpoints.last} was trained on other data or another model. Add restart=true to start over, "
            "or choose another out= and carry on from it with base=."
        )
    if record and record.share_done(options.trainer.max_steps, options.trainer.max_time) >= 1:
        note(f"  already trained for {record.steps} steps; raise the limit to go on")
    else:
        from voxkiln.train.fit import fit

        fit(options, data, base, checkpoints, identity)
    summary = checkpoints.summary()
    assert summary is not None
    if summary.record.caveat:
        warn(summary.record.caveat)

    files = SourceFiles(out)
    link(checkpoints.last, out / CHECKPOINT)
    write_json(files.origin_json, {"name": checkpoints.last.name, "sha256": summary.sha256, "base": origin})
    if base and SourceFiles(base).model_card.exists():
        link(SourceFiles(base).model_card, files.model_card)
