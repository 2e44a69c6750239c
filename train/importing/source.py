"""Open the voice that a stage left in a folder."""

from pathlib import Path

from voxkiln.runtime.engines.vits.voice import Voice, read_voice
from voxkiln.train.importing.files import SourceFiles
from voxkiln.train.importing.from_checkpoint import OWN_KEY, checkpoint_voice, load_checkpoint, read_checkpoint_voice
from voxkiln.train.importing.from_onnx import read_onnx_voice
from voxkiln.train.importing.one_speaker import one_speaker, without_speakers
from voxkiln.train.importing.pretrained import Pretrained
from voxkiln.train.loop.record import TrainingRecord


def read_source(folder: Path) -> Pretrained:
    files = SourceFiles(folder)
    voice = whole_voice(files)
    source = read_onnx_voice(files.model, voice) if files.is_onnx else read_checkpoint_voice(files.model, voice)
    return source if files.speaker is None else one_speaker(source, files.speaker)


def read_source_voice(folder: Path) -> Voice:
    files = SourceFiles(folder)
    return whole_voice(files) if files.speaker is None else without_speakers(whole_voice(files), files.speaker)


def read_source_record(folder: Path) -> TrainingRecord | None:
    """The training record, if the source is a checkpoint that voxkiln wrote."""
    files = SourceFiles(folder)
    own = None if files.is_onnx else load_checkpoint(files.model).get(OWN_KEY)
    return TrainingRecord.model_validate(own["record"]) if own else None


def whole_voice(files: SourceFiles) -> Voice:
    """A voxkiln checkpoint's own description outranks a JSON file that happens to lie near it."""
    if not files.is_onnx:
        content = load_checkpoint(files.model)
        if OWN_KEY in content or not files.voice_json.exists():
            return checkpoint_voice(files.model, content)
    return read_voice(files.voice_json.resolve())
