"""Read a folder of recordings with their transcripts. Every line ends as a row, a rejection or a note."""

import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

from voxkiln.runtime.console import progress
from voxkiln.runtime.errors import InputError, unknown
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
from voxkiln.train.corpus.columns import ID, RAW, SPEAKER, TEXT, TableForm
from voxkiln.train.corpus.forms import filled_pairs, in_other_letters, spells_out
from voxkiln.train.corpus.layouts import kaldi
from voxkiln.train.corpus.layouts.entries import Entry, lines_of, tidy
from voxkiln.train.corpus.layouts.excerpts import excerpts
from voxkiln.train.corpus.layouts.locating import audio_folder, find_listing, find_sidecars, hint
from voxkiln.train.corpus.layouts.reading import Layout, read_layout
from voxkiln.train.corpus.options import MetadataOptions
from voxkiln.train.corpus.recordings import Match, Recordings

METADATA = "metadata.csv"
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
    layout: Layout = "table"
    # None unless the layout is a table.
    form: TableForm | None = None
    # The text and the recording of each rejected line, as far as it has them, for a person to review.
    rejected_content: dict[int, tuple[str, Path | None]] = field(default_factory=dict)


def find_metadata(folder: Path, name: str | Path | None = None) -> Path | None:
    """The transcript file. For Parquet shards, or a text beside each recording, it is a pattern such as `*.txt`."""
    return find_listing(folder, name) or (None if name else find_sidecars(folder))


def read_corpus(folder: Path, options: MetadataOptions | None = None) -> Corpus:
    options = options or MetadataOptions()
    file = metadata_in(folder, options.file)
    recordings = Recordings(audio_folder(folder, file))
    notes: list[str] = []
    layout, entries, form = read_entries(file, recordings, options, notes)
    corpus = Corpus(file.with_name(kaldi.TEXT) if layout == "kaldi" else file, notes=notes, layout=layout, form=form)
    if not options.file and "train" in (found := file.relative_to(folder).as_posix()):
        notes.append(f"only {found} is read; metadata.file= names another split")
    searched = iter(recordings.match([(each.name, each.transcript.speaker) for each in entries if not each.audio]))
    matches = [Match([each.audio], None) if each.audio else next(searched) for each in entries]
    corpus.unlisted.extend(p for p in recordings.unlisted(matches) if p.parent.name not in (LEFT_OUT, PAGE_SOUNDS))
    _accept_or_reject(corpus, entries, matches, options)
    if unread := sum(row.id.endswith(MACHINE_TRANSCRIBED) for row in corpus.rows):
        notes.append(f"{unread} rows are machine-transcribed; read them against their audio")
    return corpus


def read_entries(
    file: Path, recordings: Recordings, options: MetadataOptions, notes: list[str]
) -> tuple[Layout, list[Entry], TableForm | None]:
    """The file's layout, and its rows, whether or not they have recordings."""
    if (read := read_layout(file, recordings, options, notes)) is None:
        rows, form = read_transcripts(file, lines_of(file, options.encoding), recordings, options, notes)
        return "table", list(map(Entry, rows)), form
    layout, entries = read
    if not entries:
        raise InputError(f"{file} has no rows. Check that it is the right file, or name another in metadata.file=.")
    checked = (replace(e.transcript, fault=e.transcript.fault or _text_fault(e.transcript.text)) for e in entries)
    return layout, [replace(entry, transcript=row) for entry, row in zip(entries, checked, strict=True)], None


def read_transcripts(
    file: Path, lines: Lines, recordings: Recordings, options: MetadataOptions, notes: list[str]
) -> tuple[list[Transcript], TableForm]:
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
    return _transcripts(body, roles, delimiter, guessed=not (options.columns or header)), TableForm(delimiter, roles)


def metadata_in(folder: Path, name: str | Path | None) -> Path:
    if not folder.exists():
        raise InputError(f"{folder} does not exist. Give a folder that holds {METADATA} and wavs/.")
    if metadata := find_metadata(folder, name):
        return metadata
    if not folder.is_dir():
        raise InputError(f"{folder} is a file. Give its folder, and metadata.file={folder.name} if it lists the clips.")
    raise InputError(f"{folder} has no {name or METADATA}. {hint(folder, name) or f'Write one: {_FORM}'}.")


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


def _accept_or_reject(corpus: Corpus, entries: list[Entry], matches: list[Match], options: MetadataOptions) -> None:
    speakers = {entry.transcript.speaker for entry in entries if entry.transcript.speaker}
    for name in options.speakers or ():
        if name not in speakers:
            raise unknown("speaker for metadata.speakers=", name, speakers)
    spans = defaultdict(set)
    for entry, match in zip(entries, matches, strict=True):
        if entry.span and len(match.found) == 1 and options.wants(entry.transcript.speaker):
            spans[match.found[0]].add(entry.span)
    cut = {file: excerpts(file, spans[file]) for file in progress(spans, "cutting clips", len(spans))} if spans else {}
    first_use: dict[Path, int] = {}
    for entry, match in zip(entries, matches, strict=True):
        row = entry.transcript
        reason = row.fault or (None if options.wants(row.speaker) else "its speaker is not in metadata.speakers=")
        audio = reason or match.fault(entry.name) or match.found[0]
        if isinstance(audio, Path) and entry.span:
            audio = cut[audio][entry.span]
        if isinstance(audio, Path) and audio in first_use:
            audio = f"the same audio as line {first_use[audio]}"
        elif isinstance(audio, Path) and len(speakers) > 1 and not row.speaker:
            audio = "the speaker is empty"
        if isinstance(audio, str):
            corpus.rejected.append(Rejection(row.line, row.id[:80], audio))
            # Of a long recording, only the row's own excerpt will do.
            found = match.found[0] if len(match.found) == 1 else None
            own = cut.get(found, {}).get(entry.span) if found and entry.span else found
            corpus.rejected_content[row.line] = (row.text[:LONGEST_TEXT], own if isinstance(own, Path) else None)
        else:
            first_use[audio] = row.line
            corpus.rows.append(Row(row.line, row.id, row.text, audio, row.speaker, row.symbols))


def _text_fault(text: str) -> str | None:
    if not text:
        return "the text is empty"
    if trace := _GARBLED.search(text):
        return f"the text is garbled at {trace[0][:20]!r}, as by a wrong encoding; type it again"
    if text.isascii():
        return None
    import ftfy

    if (mended := ftfy.fix_encoding(text[:LONGEST_TEXT])) != text[:LONGEST_TEXT]:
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
    return {role: value.strip() if role == ID else tidy(value) for role, value in values.items()}


def _shape_fault(cells: list[str], roles: list[str], delimiter: str) -> str | None:
    mark = "tab" if delimiter == "\t" else delimiter
    if len(cells) == 1:
        return f"no {mark} in the line, so it has no text"
    # Taking only one of the cells would lose words.
    if any(map(str.strip, cells[len(roles) :])) and not _prose_runs_on(cells, roles, delimiter):
        cure = f"remove the {mark} from the text, quote it, or name the columns in metadata.columns="
        return f"{len(cells)} columns where the file has {len(roles)}; {cure}"
    return None
