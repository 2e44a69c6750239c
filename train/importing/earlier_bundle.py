"""What a voice's bundle holds and its weights do not: its lexicon, its speed and its phonemizer's probes."""

from contextlib import suppress
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ValidationError

from voxkiln.runtime.bundle.manifest import MANIFEST, Bundle
from voxkiln.runtime.bundle.speaking import Speaking
from voxkiln.runtime.engines.vits.voice import read_voice
from voxkiln.runtime.errors import InputError, damaged
from voxkiln.runtime.options import first_fault, read_as
from voxkiln.runtime.storage import write_json
from voxkiln.train.data.text_probes import TextProbes
from voxkiln.train.importing.files import PUBLISHED_CHECKPOINT, SourceFiles
from voxkiln.train.loop.record import TrainingRecord


class EarlierBundle(BaseModel):
    speaking: Speaking = Speaking()
    text_probes: TextProbes = {}

    @classmethod
    def of(cls, bundle: Bundle) -> Self:
        try:
            return cls(speaking=Speaking.of(bundle), text_probes=bundle.manifest.details.get("text_probes", {}))
        except ValidationError as error:
            raise damaged(bundle.folder / MANIFEST, first_fault(error)) from None

    @classmethod
    def read(cls, files: SourceFiles) -> Self | None:
        return read_as(cls, files.bundle_file, "a bundle's settings") if files.bundle_file.exists() else None

    def save(self, files: SourceFiles) -> None:
        write_json(files.bundle_file, self.model_dump())


def bundle_made_from(checkpoint: Path) -> Bundle | None:
    """The bundle that a run delivered beside its `checkpoints/` folder, or that was published with the checkpoint."""
    folder, published = checkpoint.absolute().parent, checkpoint.name == PUBLISHED_CHECKPOINT
    run = folder.parent if folder.name.startswith("round-") else folder
    if published or run.name == "checkpoints":
        with suppress(InputError):
            bundle = Bundle.open(folder if published else run.with_name("bundle"))
            return bundle if bundle.manifest.details.get("training") else None
    return None


def source_speaking(files: SourceFiles, record: TrainingRecord | None) -> Speaking:
    """The source's lexicon and speed. `record` is from a voxkiln checkpoint, and lacks both in earlier releases."""
    if record and record.speaking:
        return record.speaking
    if earlier := EarlierBundle.read(files):
        return earlier.speaking
    # A bare Piper voice has no lexicon, but its JSON holds its speed.
    return Speaking(speed=read_voice(files.voice_json.resolve()).speed) if files.is_onnx else Speaking()


def source_text_probes(files: SourceFiles, record: TrainingRecord | None) -> TextProbes:
    """What the phonemizer gave when the voice was trained. Empty where nothing recorded that."""
    return (record and record.text_probes) or (EarlierBundle.read(files) or EarlierBundle()).text_probes
