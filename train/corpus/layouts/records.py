"""Rows with named fields: Hugging Face's `metadata.jsonl`, NeMo's manifests, and the rows of a Parquet file."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from voxkiln.runtime.errors import InputError, first_line
from voxkiln.runtime.storage import parse_json
from voxkiln.runtime.text.table import Lines, Transcript
from voxkiln.train.corpus import columns
from voxkiln.train.corpus.columns import ID, RAW, SKIP, SPEAKER, TEXT
from voxkiln.train.corpus.layouts.entries import Entry, Span, lines_of, recording_at, tidy
from voxkiln.train.corpus.options import MetadataOptions
from voxkiln.train.corpus.recordings import Recordings

# NeMo's key for a recording. Unlike Hugging Face's `file_name`, it often leads out of the corpus folder.
NEMO_PATH = "audio_filepath"
MOST_FIELDS, ROWS_SAMPLED = 100, 200

Record = Mapping[str, Any]


def read_json_lines(file: Path, recordings: Recordings, options: MetadataOptions, notes: list[str]) -> list[Entry]:
    parsed = list(_parsed(lines_of(file, options.encoding)))
    if not (records := [record for _, record in parsed if not isinstance(record, str)]):
        why = f"line {parsed[0][0]}: {parsed[0][1]}" if parsed else "it is empty"
        example = json.dumps({"file_name": "1.wav", "text": "Hello."})
        raise InputError(f"{file} has no rows ({why}). Write one object on each line, such as {example}.")
    fields = field_roles(file, records, recordings, options, notes)
    return [
        Entry(Transcript(number, "", "", fault=record))
        if isinstance(record, str)
        else entry_of(number, record, fields, file)
        for number, record in parsed
    ]


def field_roles(
    file: Path, records: Sequence[Record], recordings: Recordings, options: MetadataOptions, notes: list[str]
) -> dict[str, str]:
    """The field that has each role. Fields are treated as a table's columns, in the order in which they appear."""
    names = list(dict.fromkeys(name for record in records for name in record))[:MOST_FIELDS]
    sample = [[cell_of(record, name) for name in names] for record in records[:ROWS_SAMPLED]]
    listed = f"Its fields are {', '.join(names)[:300]}"
    try:
        if not (options.columns or columns.heading_roles(names)):
            raise InputError(f"name each field as {', '.join(columns.ROLES)} in metadata.columns=")
        roles: Sequence[str] = options.columns or columns.from_header(names, sample, recordings)
    except InputError as error:
        raise InputError(f"{file}: {error}\n{listed}.") from None
    fields = {role: name for role, name in zip(roles, names, strict=False) if role != SKIP}
    if not {ID, TEXT} <= fields.keys():
        raise InputError(f"{file} has fewer fields than metadata.columns= names. {listed}.")
    notes.append(f"read with {', '.join(f'{name} as {role}' for role, name in fields.items())}")
    return fields


def entry_of(number: int, record: Record, fields: Mapping[str, str], file: Path) -> Entry:
    cells = {role: cell_of(record, name) for role, name in fields.items()}
    name, text = cells[ID].strip(), tidy(cells[TEXT]) or tidy(cells.get(RAW, ""))
    speaker = tidy(cells.get(SPEAKER, "")) or None
    if fields[ID] != NEMO_PATH:
        return Entry(Transcript(number, name, text, speaker))
    try:
        span = _span(record)
    except (ValueError, TypeError, OverflowError):
        return Entry(Transcript(number, name, text, speaker, "its offset and duration are not numbers of seconds"))
    clip_id = f"{name}@{span[0]:g}" if span else name
    return Entry(Transcript(number, clip_id, text, speaker), recording_at(name, file), name, span)


def cell_of(record: Record, name: str) -> str:
    """A field as text. Hugging Face's audio fields are objects that have a `path`."""
    value = record.get(name)
    value = value.get("path") if isinstance(value, dict) else value
    if isinstance(value, float):
        # pandas turns a column of whole numbers into floats if one of them is missing.
        return "" if math.isnan(value) else str(value).removesuffix(".0")
    # JSON can hold half of a surrogate pair, which no file can.
    return str(value).encode(errors="replace").decode() if isinstance(value, str | int) else ""


def _span(record: Record) -> Span | None:
    """A duration without an offset only describes the file."""
    if record.get("offset") is None:
        return None
    start, duration = float(record["offset"]), float(record.get("duration") or 0)
    return start, start + duration if duration else None


def _parsed(lines: Lines) -> Iterator[tuple[int, Record | str]]:
    """Each line's object, or what is wrong with the line. A file that is one JSON list has its items numbered."""
    if lines and lines[0][1].lstrip().startswith("["):
        values = _value("\n".join(line for _, line in lines))
        numbered = list(enumerate(values if isinstance(values, list) else [values], start=1))
    else:
        numbered = [(number, _value(line)) for number, line in lines]
    for number, value in numbered:
        fault = f"it is not valid JSON ({first_line(value)})" if isinstance(value, ValueError) else None
        yield number, value if isinstance(value, dict) else fault or "it is not a JSON object"


def _value(text: str) -> Any:
    try:
        return parse_json(text)
    except ValueError as error:
        return error
