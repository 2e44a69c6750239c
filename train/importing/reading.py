"""Open the voice that a stage left in a folder."""

from pathlib import Path

from voxkiln.runtime.engines.vits.voice import Voice, read_voice
from voxkiln.train.importing.files import SourceFiles
from voxkiln.train.importing.from_checkpoint import OWN_KEY, checkpoint_voice, load_checkpoint, read_checkpoint_voice
from voxkiln.train.importing.from_onnx import read_onnx_voice
from voxkiln.train.importing.pretrained import Pretrained


def read_source(folder: Path) -> Pretrained:
    files = SourceFiles(folder)
    voice = read_source_voice(folder)
    return read_onnx_voice(files.model, voice) if files.is_onnx else read_checkpoint_voice(files.model, voice)


def read_source_voice(folder: Path) -> Voice:
    """A voxkiln checkpoint's own description outranks a JSON file that happens to lie near it."""
    files = SourceFiles(folder)
    if not files.is_onnx:
        content = load_checkpoint(files.model)
        if OWN_KEY in content or not files.voice_json.exists():
            return checkpoint_voice(files.model, content)
    return read_voice(files.voice_json.resolve())
