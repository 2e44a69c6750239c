"""Read a folder of recordings with their transcripts. Every line ends as a row, a rejection or a note."""

import re
import unicodedata
from dataclasses import dataclass, field, replace
from pathlib import Path

import ftfy

from voxkiln.runtime.errors import InputError, unknown
from voxkiln.runtime.text.files import read_lines
from voxkiln.runtime.text.table import (
    DELIMITERS,
    PUNCTUATION,
    Lines,
    TableRow,
    Transcript,
    detect_delimiter,
    table_rows,
)
from voxkiln.train.corpus import columns
from voxkiln.train.corpus.columns import ID, RAW, SPEAKER, TEXT
from voxkiln.train.corpus.forms import filled_pairs, in_other_letters, spells_out
from voxkiln.train.corpus.options import MetadataOptions
from voxkiln.train.corpus.preprocessed import DATASET, is_preprocessed, read_dataset, recording_at
from voxkiln.train.corpus.recordings import Match, Recordings

METADATA = "metadata.csv"
METADATA_NAMES = (METADATA, "metadata.tsv", "metadata.txt", DATASET)
# This file marks a corpus as synthetic speech, and names the voice that spoke it.
SYNTHETIC_NOTICE = "SYNTHETIC.txt"
# This file holds the licence terms that bind a model trained on a synthetic corpus.
TERMS = "TERMS.json"
# The suffix on the id of a row whose text was written by a recogniser.
MACHINE_TRANSCRIBED = "-machine"
# The folders of the speech that `segment` left out, and of the copies that check.html plays. Neither needs rows.
LEFT_OUT, PAGE_SOUNDS = "left-out", "check-audio"
MOST_TITLE_LINES = 20
MOST_COLUMNS = 100
LONGEST_TEXT = 5000
# What ftfy cannot mend: a letter that was lost, an HTML entity, and Cyrillic or Japanese in a Western code page.
_GARBLED = re.compile(r"\ufffd|[a-z]\?[a-z]|&(?:#\d+|[a-zA-Z]{2,8});|[À-ÿ]{6}|[縺繧繝].?[ｦ-ﾟ]")
_FORM = "id|text, id|raw text|spoken text or id|speaker|text"


@dataclass(frozen=True)
class Row:
    line: int
    id: str
    text: str
    audio: Path
    speaker: str | None = None
    symbols: str | None = None


@dataclass(frozen=True)
class Rejection:
    line: int
    id: str
    reason: str

    def __str__(self) -> str:
        return f"line {self.line} ({self.id}): {self.reason}"


@dataclass(frozen=True)
class Corpus:
    metadata: Path
    rows: list[Row] = field(default_factory=list)
    rejected: list[Rejection] = field(default_factory=list)
    # How the file was understood, and each line that is neither a row nor a rejection.
    notes: list[str] = field(default_factory=list)
    # Recordings that no line names.
    unlisted: list[Path] = field(default_factory=list)
    # The text and the recording of each rejected line, as far as it has them, for a person to review.
    rejected_content: dict[int, tuple[str, Path | None]] = field(default_factory=dict)


def find_metadata(folder: Path, name: str | None = None) -> Path | None:
    if is_preprocessed(folder) and folder.is_file():
        return folder
    return next((folder / file for file in ([name] if name else METADATA_NAMES) if (folder / file).is_file()), None)


def read_corpus(folder: Path, options: MetadataOptions | None = None) -> Corpus:
    options = options or MetadataOptions()
    corpus = Corpus(metadata_in(folder, options.file))
    if is_preprocessed(corpus.metadata):
        recordings = Recordings(corpus.metadata.parent)
        transcripts = preprocessed_transcripts(corpus.metadata, options)
        matches = recordings.match([(each.id, each.speaker) for each in transcripts])
        # The recordings stay where the preprocessor found them, unless they were moved in beside its output.
        places = (recording_at(each.id, corpus.metadata) for each in transcripts)
        matches = [Match([place], None) if place else match for place, match in zip(places, matches, strict=True)]
    else:
        lines = read_lines(corpus.metadata, options.encoding, encoding_key="metadata.encoding", strip=False)
        recordings = Recordings(folder)
        transcripts = read_transcripts(corpus.metadata, lines, recordings, options, corpus.notes)
        matches = recordings.match([(each.id, each.speaker) for each in transcripts])
    _accept_or_reject(corpus, transcripts, matches, options.speakers)
    if unread := sum(row.id.endswith(MACHINE_TRANSCRIBED) for row in corpus.rows):
        corpus.notes.append(f"{unread} rows are machine-transcribed; read them against their audio")
    unlisted = set(recordings.all) - {path for match in matches for path in match.found}
    corpus.unlisted.extend(sorted(path for path in unlisted if path.parent.name not in (LEFT_OUT, PAGE_SOUNDS)))
    return corpus


def preprocessed_transcripts(file: Path, options: MetadataOptions) -> list[Transcript]:
    rows = [replace(row, fault=row.fault or _text_fault(row.text)) for row in read_dataset(file, options.encoding)]
    if not rows:
        raise InputError(f"{file} has no rows. Run the preprocessor again, or give the folder that it read.")
    return rows


def read_transcripts(
    file: Path, lines: Lines, recordings: Recordings, options: MetadataOptions, notes: list[str]
) -> list[Transcript]:
    """The file's rows, whether or not they have recordings. Remarks on how it was parsed are added to `notes`."""

    def names_audio(cell: str) -> bool:
        return bool(recordings.find(cell))

    delimiter = DELIMITERS[options.delimiter] if options.delimiter else detect_delimiter(lines, names_audio)
    if delimiter is None or not any(delimiter in line for _, line in lines):
        raise InputError(f"{file} has no line with columns. Write one line per clip: {_FORM}.")
    table = [
        row for row in table_rows(lines, delimiter, options.quoting, names_audio) if any(map(str.strip, row.cells))
    ]
    header, body = _without_headings(table, recordings, notes)
    if not body:
        raise InputError(f"{file} has no rows. Write one line per clip: {_FORM}.")
    cells = [record.cells[:MOST_COLUMNS] for record in body]
    try:
        roles: list[str] = [*(options.columns or ())] or (
            columns.from_header(header.cells, cells, recordings)
            if header
            else columns.from_content(cells, delimiter, recordings)
        )
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
    name = next(name for name, mark in DELIMITERS.items() if mark == delimiter)
    notes.insert(0, f"read as metadata.delimiter={name} metadata.columns={','.join(roles)}")
    notes += (
        f"lines {r.line} to {r.last_line} are one row, with a quoted line end" for r in body if r.last_line > r.line
    )
    return _transcripts(body, roles, delimiter, guessed=not (options.columns or header))


def metadata_in(folder: Path, name: str | None) -> Path:
    if not folder.exists():
        raise InputError(f"{folder} does not exist. Give a folder that holds {METADATA} and wavs/.")
    if metadata := find_metadata(folder, name):
        return metadata
    if not folder.is_dir():
        raise InputError(f"{folder} is a file. Give its folder, and metadata.file={folder.name} if it lists the clips.")
    others = sorted(path.name for suffix in ("csv", "tsv", "txt") for path in folder.glob(f"*.{suffix}"))
    cure = f"If {others[0]} lists the clips, add metadata.file={others[0]}" if others else f"Write one: {_FORM}"
    raise InputError(f"{folder} has no {name or METADATA}. {cure}.")


def _without_headings(
    table: list[TableRow], recordings: Recordings, notes: list[str]
) -> tuple[TableRow | None, list[TableRow]]:
    """Split the table into its header and its rows, dropping titles and the headers that joined files repeat."""
    header, start = None, 0
    for index, record in enumerate(table[:MOST_TITLE_LINES]):
        filled = [cell.strip() for cell in record.cells if cell.strip()]
        if any(map(recordings.find, filled)):
            break
        if columns.heading_roles(record.cells):
            header, start = record, index + 1
            break
        if len(filled) == 1 and start == index:
            start += 1
    body = []
    for index, record in enumerate(table):
        if header and record.cells == header.cells:
            notes.append(f"line {record.line} is a header")
        elif index < start:
            notes.append(f"line {record.line} is a title: {' '.join(record.cells).strip()[:60]!r}")
        else:
            body.append(record)
    return header, body


def _transcripts(body: list[TableRow], roles: list[str], delimiter: str, *, guessed: bool) -> list[Transcript]:
    rows = [_values(record.cells, roles, delimiter) for record in body]
    pairs = filled_pairs([row.get(RAW, "") for row in rows], [row.get(TEXT, "") for row in rows])
    spelt_out = guessed and sum(spells_out(*pair) for pair in pairs) >= sum(in_other_letters(*p) for p in pairs) * 2
    transcripts = []
    for record, row in zip(body, rows, strict=True):
        raw, text = row.get(RAW, ""), row.get(TEXT) or row.get(RAW, "")
        fault = _shape_fault(record.cells, roles, delimiter) or _text_fault(text)
        if not fault and spelt_out and raw and not spells_out(raw, text):
            cure = f"remove it, or set metadata.columns={','.join(roles)}"
            fault = f"{text[:30]!r} is not a spoken form of the text before it; {cure}"
        clip_id = row.get(ID, "") or (record.cells[0].strip() if fault else "")
        transcripts.append(Transcript(record.line, clip_id, text, row.get(SPEAKER) or None, fault))
    return transcripts


def _accept_or_reject(
    corpus: Corpus, entries: list[Transcript], matches: list[Match], wanted: tuple[str, ...] | None
) -> None:
    speakers = {entry.speaker for entry in entries if entry.speaker}
    for name in wanted or ():
        if name not in speakers:
            raise unknown("speaker for metadata.speakers=", name, speakers)
    first_use: dict[Path, int] = {}
    for entry, match in zip(entries, matches, strict=True):
        reason = entry.fault or _audio_fault(entry.id, match, first_use)
        if not reason and wanted and entry.speaker not in wanted:
            reason = "its speaker is not in metadata.speakers="
        elif not reason and len(speakers) > 1 and not entry.speaker:
            reason = "the speaker is empty"
        if reason:
            corpus.rejected.append(Rejection(entry.line, entry.id[:80], reason))
            corpus.rejected_content[entry.line] = (entry.text[:LONGEST_TEXT], next(iter(match.found), None))
        else:
            first_use[match.found[0]] = entry.line
            corpus.rows.append(Row(entry.line, entry.id, entry.text, match.found[0], entry.speaker, entry.symbols))


def _text_fault(text: str) -> str | None:
    if not text:
        return "the text is empty"
    if trace := _GARBLED.search(text):
        return f"the text is garbled at {trace[0][:20]!r}, as by a wrong encoding; type it again"
    if not text.isascii() and (mended := ftfy.fix_encoding(text[:LONGEST_TEXT])) != text[:LONGEST_TEXT]:
        return f"the text is garbled by a wrong encoding; it may mean {mended[:60]!r}"
    return None


def _prose_runs_on(cells: list[str], roles: list[str], delimiter: str) -> bool:
    """Whether the cells past the last column are the rest of a sentence whose commas were not quoted."""
    extra = [cell for cell in cells[len(roles) :] if cell]
    return delimiter in PUNCTUATION and roles[-1] == TEXT and bool(extra) and all(cell[0] == " " for cell in extra)


def _values(cells: list[str], roles: list[str], delimiter: str) -> dict[str, str]:
    values = dict(zip(roles, cells, strict=False))
    if _prose_runs_on(cells, roles, delimiter):
        values[TEXT] = delimiter.join(cells[len(roles) - 1 :])
    return {
        role: value.strip() if role == ID else unicodedata.normalize("NFC", " ".join(value.split()))
        for role, value in values.items()
    }


def _shape_fault(cells: list[str], roles: list[str], delimiter: str) -> str | None:
    mark = "tab" if delimiter == "\t" else delimiter
    if len(cells) == 1:
        return f"no {mark} in the line, so it has no text"
    # Taking only one of the cells would lose words.
    if any(map(str.strip, cells[len(roles) :])) and not _prose_runs_on(cells, roles, delimiter):
        cure = f"remove the {mark} from the text, quote it, or name the columns in metadata.columns="
        return f"{len(cells)} columns where the file has {len(roles)}; {cure}"
    return None


def _audio_fault(clip_id: str, match: Match, first_use: dict[Path, int]) -> str | None:
    found, other = match
    if not clip_id:
        return "the id is empty"
    if other:
        return f"no audio file with this id in the expected folder; if {other} is meant, put that path in the id"
    if not found:
        expected = clip_id[:80] if Path(clip_id[:80]).suffix else f"{clip_id[:80]}.wav"
        return f"no audio file; expected {expected if '/' in expected else f'wavs/{expected}'}"
    if len(found) > 1:
        first, second = (f"{path.parent.name}/{path.name}" for path in found[:2])
        return f"both {first} and {second} match; put the folder and the suffix in the id"
    if found[0] in first_use:
        return f"the same audio as line {first_use[found[0]]}"
    return None
