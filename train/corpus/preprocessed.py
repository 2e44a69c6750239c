"""The `dataset.jsonl` and `config.json` that phoonnx's and Piper's preprocessors write."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import BaseModel, ConfigDict, ValidationError

from voxkiln.runtime.options import first_fault
from voxkiln.runtime.text.table import Transcript
from voxkiln.train.corpus.layouts.entries import lines_of, tidy

if TYPE_CHECKING:
    from voxkiln.runtime.engines.vits.voice import Voice

DATASET, CONFIG = "dataset.jsonl", "config.json"
# Each row also holds its symbols and their ids.
LARGEST_BYTES = 2_000_000_000
_OTHER_FIELDS = re.compile(rb'"(?:audio_filepath|file_name|audio)"')


class _Line(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    text: str
    audio_path: str
    speaker: str | None = None
    speaker_id: int | None = None
    phonemes: list[str] | None = None


def is_preprocessed(metadata: Path | None) -> bool:
    """Hugging Face and NeMo write JSON lines too, with other fields."""
    if metadata is None or metadata.suffix.lower() != ".jsonl" or not metadata.is_file():
        return False
    with metadata.open("rb") as file:
        # UTF-16 has a zero beside each of these letters.
        start = file.read(1 << 16).replace(b"\0", b"")
    return b'"audio_path"' in start or (metadata.name == DATASET and not _OTHER_FIELDS.search(start))


def config_beside(metadata: Path | None) -> Path | None:
    config = metadata.with_name(CONFIG) if metadata and is_preprocessed(metadata) else None
    return config if config and config.is_file() else None


def described_voice(metadata: Path | None) -> "Voice | None":
    """The voice that the dataset was made for."""
    if not (config := config_beside(metadata)):
        return None
    # It brings the whole engine, and few corpora need it.
    from voxkiln.runtime.engines.vits.voice import read_voice

    return read_voice(config)


def read_dataset(file: Path, encoding: str | None) -> Iterator[Transcript]:
    voice = described_voice(file)
    names = {index: name for name, index in voice.speakers.items()} if voice else {}
    for number, line in lines_of(file, encoding, LARGEST_BYTES):
        try:
            row = _Line.model_validate_json(line)
        except ValidationError as error:
            yield Transcript(number, "", "", fault=f"it is not a row of a dataset: {first_fault(error)}")
            continue
        # `--single-speaker` leaves the column's names in the rows.
        speaker = (row.speaker or names.get(row.speaker_id or 0)) if names or not voice else None
        text = tidy(row.text)
        symbols = "".join(row.phonemes) if row.phonemes else None
        yield Transcript(number, row.audio_path, text, speaker, symbols=symbols)
