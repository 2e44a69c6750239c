"""The checkpoint that `publish --checkpoint` uploads: what `base=` needs, and nothing about the corpus's text."""

from pathlib import Path

import torch

from voxkiln.export.vits.naming import bundle_history
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.bundle.speaking import Speaking
from voxkiln.runtime.errors import InputError
from voxkiln.train.importing.from_checkpoint import OWN_KEY, checkpoint_voice, load_checkpoint, own_part
from voxkiln.train.loop.record import TrainingRecord
from voxkiln.train.vits.architecture import Architecture

# The fields of a training record that together identify one moment of one run.
_IDENTIFYING_FIELDS = ("identity", "steps", "seconds")


def write_for_publishing(bundle: Bundle, given: Path | None, destination: Path) -> None:
    """Optimiser state is left out: it is two thirds of the file, and training from a base does not use it."""
    source = _checkpoint_of(bundle, given)
    content = load_checkpoint(source)
    record = TrainingRecord.model_validate(content[OWN_KEY]["record"])
    history = bundle_history(bundle)
    record.history = history.model_copy(
        update={"rounds": history.rounds[: len(record.history.rounds if record.history else ())]}
    )
    record.speaking = Speaking.of(bundle)
    record.fingerprint = record.fingerprint and record.fingerprint.anonymous()
    own = own_part(
        Architecture.model_validate(content[OWN_KEY]["architecture"]), checkpoint_voice(source, content), record
    )
    with destination.open("wb") as stream:
        torch.save({"state_dict": content["state_dict"], OWN_KEY: own}, stream)


def _checkpoint_of(bundle: Bundle, given: Path | None) -> Path:
    if not (training := bundle.manifest.details.get("training")):
        raise InputError(f"{bundle.folder} does not come from a checkpoint of voxkiln's. Leave --checkpoint out.")
    beside = (place.parent / "checkpoints" for place in (bundle.folder.absolute(), bundle.folder.resolve()))
    for file in [given] if given else (file for folder in beside for file in sorted(folder.glob("[!.]*.ckpt"))):
        if file.is_file():
            record = load_checkpoint(file).get(OWN_KEY, {}).get("record", {})
            if all(record.get(key) == training.get(key) for key in _IDENTIFYING_FIELDS):
                return file
    problem = f"{given} is not" if given else f"No file in checkpoints/ beside {bundle.folder} is"
    raise InputError(
        f"{problem} the checkpoint of step {training.get('steps')} that the bundle was exported from. "
        "Give it with --checkpoint-file."
    )
