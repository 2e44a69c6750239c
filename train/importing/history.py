"""The history of the voice that a stage left in a folder."""

from contextlib import suppress

from pydantic import ValidationError

from voxkiln.runtime.bundle.history import History, Release, Terms
from voxkiln.runtime.engines.vits.catalogue import CATALOGUE, is_name
from voxkiln.runtime.engines.vits.voice import read_voice
from voxkiln.runtime.options import read_as
from voxkiln.train.importing.files import SourceFiles
from voxkiln.train.loop.record import TrainingRecord


def source_history(files: SourceFiles, record: TrainingRecord | None) -> History:
    """`record` is the checkpoint's, if voxkiln wrote it."""
    origin = files.origin
    if record:
        history = record.whole_history()
        if record.history is None and record.base and is_name(record.base):
            history = history.model_copy(update={"inherited": [card_terms(record.base, None)], "base_model": CATALOGUE})
    elif files.history_file.exists():
        history = read_as(History, files.history_file, "a voice's history")
    elif files.model_card.exists() or origin.repo:
        text = files.model_card.read_bytes().decode(errors="replace") if files.model_card.exists() else None
        history = History(inherited=[card_terms(origin.name, text)])
    else:
        history = History()
    if not (record or files.history_file.exists()) and files.voice_json.exists():
        # A bare Piper voice has no manifest, so its release comes from its JSON.
        with suppress(ValidationError):
            history.release = Release.model_validate(read_voice(files.voice_json).other_fields.get("release", {}))
    return history.model_copy(update={"base_model": origin.repo or history.base_model})


def card_terms(name: str, text: str | None) -> Terms:
    place = f" in huggingface.co/{CATALOGUE}" if is_name(name) else ""
    return Terms(covers=name, terms=f"the MODEL_CARD of {name}{place}", text=text, file="MODEL_CARD")
