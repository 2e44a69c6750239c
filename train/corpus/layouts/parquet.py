"""Parquet files, whose rows either name their recordings or hold them. Those that they hold go to the cache."""

import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import soundfile

from voxkiln.runtime.audio.files import READABLE_SUFFIXES
from voxkiln.runtime.console import progress
from voxkiln.runtime.errors import InputError, first_line
from voxkiln.runtime.storage import remembered_sha256, replacing
from voxkiln.runtime.text.files import MOST_LINES
from voxkiln.train.corpus.columns import ID, RAW, SPEAKER, TEXT
from voxkiln.train.corpus.layouts.entries import Entry
from voxkiln.train.corpus.layouts.excerpts import cached_clip
from voxkiln.train.corpus.layouts.records import Record, cell_of, entry_of, field_roles
from voxkiln.train.corpus.options import MetadataOptions
from voxkiln.train.corpus.recordings import Recordings

ROWS_AT_ONCE, BUFFER_BYTES = 16, 1 << 20


def read_parquet(
    shards: Sequence[Path], recordings: Recordings, options: MetadataOptions, notes: list[str]
) -> list[Entry]:
    """Rows are numbered from 1, through all the shards."""
    entries: list[Entry] = []
    fields: dict[str, str] = {}
    for shard in shards:
        with _opened(shard) as file:
            if len(entries) + file.metadata.num_rows > MOST_LINES:
                raise InputError(f"{shard} takes the corpus past {MOST_LINES:,} rows. Name fewer in metadata.file=.")
            if not (records := _without_audio(file)):
                continue
            fields = fields or field_roles(shard, records, recordings, options, notes)
            if not {fields[ID], fields.get(RAW, fields[TEXT])} <= records[0].keys():
                raise InputError(f"{shard} has other columns than {shards[0].name}. Name one in metadata.file=.")
            own = [entry_of(n, record, fields, shard) for n, record in enumerate(records, start=len(entries) + 1)]
            if column := next(filter(_holds_audio, file.schema_arrow), None):
                wanted = [options.wants(cell_of(record, fields.get(SPEAKER, ""))) for record in records]
                own = list(map(_with_audio, own, _unpacked(shard, file, column.name, records, wanted)))
            entries += own
    return entries


@contextmanager
def _opened(shard: Path) -> Iterator[Any]:
    # It is slow to import, and no other layout needs it.
    import pyarrow
    from pyarrow import parquet

    try:
        with parquet.ParquetFile(shard, buffer_size=BUFFER_BYTES, pre_buffer=False) as file:
            yield file
    except (pyarrow.ArrowException, OSError, UnicodeError) as error:
        # pyarrow's errors for a damaged file have no number, unlike those of a full disk.
        if getattr(error, "errno", None):
            raise
        cure = "If git cloned it, run `git lfs pull`. Otherwise copy it again"
        raise InputError(f"{shard} is not a readable Parquet file ({first_line(error)[:150]}).\n{cure}.") from None


def _parts(column: Any) -> set[str]:
    return {part.name for part in getattr(column.type, "fields", ())}


def _holds_audio(column: Any) -> bool:
    """Hugging Face stores an image as it stores a recording, so the column's name counts too."""
    holds = bool(_parts(column) & {"bytes", "array"}) or "binary" in str(column.type)
    return holds and any(word in column.name.lower() for word in ("audio", "speech", "wav", "flac", "mp3", "sound"))


def _without_audio(file: Any) -> list[Record]:
    """Every row's texts, numbers and paths. Its other columns are None, and are not read."""
    from pyarrow import types

    tests = (types.is_string, types.is_large_string, types.is_dictionary, types.is_integer, types.is_floating)
    light = [column.name for column in file.schema_arrow if any(test(column.type) for test in tests)]
    paths = [f"{column.name}.path" for column in file.schema_arrow if "path" in _parts(column)]
    blank = dict.fromkeys(file.schema_arrow.names)
    return [blank | record for record in file.read(light + paths, use_threads=False).to_pylist()]


def _with_audio(entry: Entry, audio: Path | None) -> Entry:
    if audio is None:
        return entry
    transcript = replace(entry.transcript, id=entry.transcript.id or f"row-{entry.transcript.line}")
    return Entry(transcript, audio)


def _unpacked(
    shard: Path, file: Any, column: str, records: Sequence[Record], wanted: Sequence[bool]
) -> list[Path | None]:
    """The cached file of each row's audio. None is for a row that holds none, or is not wanted."""
    content = remembered_sha256(shard)
    suffixes = (Path(cell_of(record, column)).suffix.lower() for record in records)
    paths = [
        cached_clip([content, column, index], suffix if suffix in READABLE_SUFFIXES else ".wav")
        for index, suffix in enumerate(suffixes)
    ]
    if missing := {path for path, is_wanted in zip(paths, wanted, strict=True) if is_wanted and not path.is_file()}:
        batches = file.iter_batches(ROWS_AT_ONCE, columns=[column], use_threads=False)
        values = (value for batch in batches for value in batch.column(0).to_pylist())
        for path, value in progress(zip(paths, values, strict=False), f"unpacking {shard.name}", len(paths)):
            if path in missing and (audio := _file_content(value if isinstance(value, dict) else {"bytes": value})):
                with replacing(path) as scratch:
                    scratch.write_bytes(audio)
    return [path if path.is_file() else None for path in paths]


def _file_content(audio: Mapping[str, Any]) -> bytes | None:
    """A row holds either a whole file, or bare samples with their rate."""
    if isinstance(content := audio.get("bytes"), bytes):
        return content
    try:
        soundfile.write(wav := io.BytesIO(), audio["array"], audio["sampling_rate"], "FLOAT", format="WAV")
    except (KeyError, TypeError, ValueError, IndexError, OverflowError, soundfile.LibsndfileError):
        return None
    return wav.getvalue()
