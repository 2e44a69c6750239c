"""The texts of a file: one sentence a line, a Seed-TTS list, or any transcript file that a corpus may have."""

from pathlib import Path

from voxkiln.runtime.audio.files import READABLE_SUFFIXES
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.text.files import read_lines
from voxkiln.runtime.text.table import LIKE_AN_ID, PUNCTUATION, Lines, Transcript
from voxkiln.train.corpus.columns import heading_roles
from voxkiln.train.corpus.layouts.entries import suffix_of
from voxkiln.train.corpus.layouts.locating import JSON_SUFFIXES, PARQUET, TABLES, audio_folder
from voxkiln.train.corpus.metadata import metadata_in, read_entries, read_transcripts
from voxkiln.train.corpus.options import MetadataOptions
from voxkiln.train.corpus.recordings import Recordings

LONGEST_SENTENCE = 2000
# id|prompt text|prompt recording|text, and perhaps the text's own recording.
SEED_TTS_COLUMNS = ("id", "skip", "skip", "text", "skip")


def read_sentences(path: Path, options: MetadataOptions | None = None) -> list[str]:
    return [text for _, text in read_sentence_list(path, options)]


def read_sentence_list(path: Path, options: MetadataOptions | None = None) -> list[tuple[str | None, str]]:
    """Each sentence with its id, if the file has ids."""
    options = options or MetadataOptions()
    file = metadata_in(path, options.file) if path.is_dir() else path
    if (path.is_dir() and not options.file and file.name not in TABLES) or suffix_of(file) in (*JSON_SUFFIXES, PARQUET):
        rows = read_entries(file, Recordings(audio_folder(path, file)), options, [])[1]
        return [(entry.id, entry.text) for entry in _faultless(file, [row.transcript for row in rows], options)]
    lines = read_lines(file, options.encoding, encoding_key="metadata.encoding", strip=False)
    if not lines:
        raise InputError(f"{file} has no sentences. Write one on each line.")
    first = lines[0][1].split("|")
    if len(first) in (4, 5) and first[2].strip().lower().endswith(READABLE_SUFFIXES):
        options = MetadataOptions(delimiter="bar", columns=SEED_TTS_COLUMNS)
    recordings = Recordings(file.parent if path.is_dir() or file.name in TABLES else None)
    entries: list[tuple[int, str | None, str]] = [(number, None, text) for number, text in lines]
    if recordings.all or _has_columns(file, lines):
        entries = _texts(file, lines, recordings, options)
    for number, _, text in entries:
        if not any(map(str.isalnum, text)):
            raise InputError(f"{file}, line {number}: there are no words to speak. Remove the line.")
        if len(text) > LONGEST_SENTENCE:
            raise InputError(f"{file}, line {number}: over {LONGEST_SENTENCE} characters. Split it into lines.")
    return [(name, " ".join(text.split())) for _, name, text in entries]


def _has_columns(file: Path, lines: Lines) -> bool:
    """A comma or a tab may be part of a plain sentence. A bar may not."""
    if barred := [number for number, line in lines if "|" in line]:
        if 2 * len(barred) <= len(lines):
            raise InputError(f"{file}, line {barred[0]} has a |, and most lines have none. Remove it.")
        return True
    for mark in ("\t", *(PUNCTUATION if file.suffix.lower() in (".csv", ".tsv") else "")):
        # A space after a comma makes it prose.
        starts = (line.partition(mark) for _, line in lines)
        ids = sum(bool(LIKE_AN_ID.fullmatch(first) and rest[:1].strip()) for first, _, rest in starts)
        if 2 * ids > len(lines) or heading_roles(lines[0][1].split(mark)):
            return True
    return False


def _texts(
    file: Path, lines: Lines, recordings: Recordings, options: MetadataOptions
) -> list[tuple[int, str | None, str]]:
    try:
        transcripts = read_transcripts(file, lines, recordings, options, [])
    except InputError as error:
        raise InputError(f"{error} (for `voxkiln eval`), or give plain sentences without |.") from None
    return [(entry.line, entry.id, entry.text) for entry in _faultless(file, transcripts, options)]


def _faultless(file: Path, transcripts: list[Transcript], options: MetadataOptions) -> list[Transcript]:
    for entry in transcripts:
        if entry.fault:
            raise InputError(f"{file}, line {entry.line}: {entry.fault}.")
    return [entry for entry in transcripts if options.wants(entry.speaker)]
