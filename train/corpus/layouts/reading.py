"""Choose the reader for a transcript file that is not a table."""

from pathlib import Path
from typing import Literal

from voxkiln.train.corpus.layouts.entries import Entry, lines_of, recording_at, suffix_of
from voxkiln.train.corpus.layouts.kaldi import is_kaldi, read_kaldi
from voxkiln.train.corpus.layouts.locating import JSON_SUFFIXES, shards, sidecars_named
from voxkiln.train.corpus.layouts.named_lines import has_named_lines, read_named_lines
from voxkiln.train.corpus.layouts.parquet import read_parquet
from voxkiln.train.corpus.layouts.records import read_json_lines
from voxkiln.train.corpus.layouts.sidecars import read_sidecars
from voxkiln.train.corpus.options import MetadataOptions
from voxkiln.train.corpus.preprocessed import is_preprocessed, read_dataset
from voxkiln.train.corpus.recordings import Recordings

Layout = Literal["table", "named lines", "preprocessed", "json", "parquet", "kaldi", "sidecars"]


def read_layout(
    file: Path, recordings: Recordings, options: MetadataOptions, notes: list[str]
) -> tuple[Layout, list[Entry]] | None:
    """The file's layout and its rows, or None for a table. Remarks on how it was read are added to `notes`."""
    if is_preprocessed(file):
        # The recordings stay where the preprocessor found them, unless they were moved in beside its output.
        return "preprocessed", [Entry(row, recording_at(row.id, file)) for row in read_dataset(file, options.encoding)]
    if suffix := sidecars_named(file):
        return "sidecars", read_sidecars(file.parent, suffix, options, notes)
    if is_kaldi(file):
        return "kaldi", read_kaldi(file, options.encoding, notes)
    if files := shards(file):
        return "parquet", read_parquet(files, recordings, options, notes)
    if suffix_of(file) in JSON_SUFFIXES:
        return "json", read_json_lines(file, recordings, options, notes)
    if not (options.delimiter or options.columns) and has_named_lines(
        lines := lines_of(file, options.encoding), recordings
    ):
        return "named lines", read_named_lines(lines, notes)
    return None
