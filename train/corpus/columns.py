"""Decide what each column of a transcript file holds, from its header or else from its content."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import permutations
from statistics import fmean
from typing import NamedTuple

from voxkiln.runtime.audio.files import READABLE_SUFFIXES
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.text.table import PUNCTUATION
from voxkiln.train.corpus.forms import filled_pairs, is_numbered_name, is_second_form, similar
from voxkiln.train.corpus.recordings import Recordings

# `raw` is read where `text` is empty.
ID, TEXT, RAW, SPEAKER, SKIP = ROLES = ("id", "text", "raw", "speaker", "skip")
FEW_NAMES = 4
_HEADINGS = {
    ID: r"(audio|wav|clip|utt|utterance|recording|file|sound)?(file)?(id|name|path)?",
    TEXT: r"(normali[sz]ed|spoken|clean|cleaned)(text|transcript|transcription|sentence)?"
    r"|(text|transcript|transcription|sentence)normali[sz]ed",
    RAW: r"(raw|original)?(text|transcript|transcription|sentence|prompt)|raw",
    SPEAKER: r"(speaker|spk|narrator|voice)(id|name)?|clientid|sid",
}
_MEASUREMENT = re.compile(r"\d*[.,]\d+")

Rows = Sequence[Sequence[str]]


class TableForm(NamedTuple):
    delimiter: str
    # What each column holds.
    roles: list[str]


def heading_roles(cells: Sequence[str]) -> list[str] | None:
    """The role of each column, if the cells are a header that names a recording and a text or a speaker."""
    names = [re.sub(r"[\W_]", "", cell[:60].casefold()) for cell in cells]
    roles = [
        next((role for role, pattern in _HEADINGS.items() if name and re.fullmatch(pattern, name)), SKIP)
        for name in names
    ]
    if TEXT not in roles:
        roles = [TEXT if role == RAW else role for role in roles]
    # Common Voice's clip_durations.tsv would otherwise be read with the durations as its texts.
    only_lengths = len(names) == 2 and names[1].startswith("duration")
    return roles if ID in roles and ({TEXT, SPEAKER} & set(roles) or only_lengths) else None


def from_header(header: Sequence[str], rows: Rows, recordings: Recordings) -> list[str]:
    roles = heading_roles(header) or []
    chosen = _id_column([index for index, role in enumerate(roles) if role == ID], rows, recordings)
    roles = [SKIP if role == ID and index != chosen else role for index, role in enumerate(roles)]
    if TEXT not in roles:
        cure = f"name each column as {', '.join(ROLES)} in metadata.columns="
        raise InputError(f"its header names no text. Choose another metadata.file=, or {cure}")
    for role in (TEXT, SPEAKER):
        if roles.count(role) > 1:
            names = " and ".join(header[index].strip() for index, other in enumerate(roles) if other == role)
            first = [SKIP if other == role and role in roles[:index] else other for index, other in enumerate(roles)]
            raise InputError(f"{names} could each be the {role}. Choose, as in metadata.columns={','.join(first)}")
    return roles


def from_content(rows: Rows, delimiter: str, recordings: Recordings) -> list[str]:
    # Titles and rows without a recording are ignored, unless there are no other rows.
    rows = [row for row in rows if len(row) > 1]
    rows = [row for row in rows if any(recordings.find(cell.strip()) for cell in row)] or rows
    widths = Counter(_width(row, delimiter) for row in rows)
    width = min(widths, key=lambda width: (-widths[width], width), default=2)
    rows = [row for row in rows if _width(row, delimiter) == width]
    columns = {index: [row[index].strip() for row in rows] for index in range(width)}
    columns[width - 1] = [delimiter.join(row[width - 1 :]).strip() for row in rows]
    roles = [SKIP] * width
    roles[_id_column(range(width), rows, recordings)] = ID
    rest = [index for index in columns if roles[index] != ID]
    rest = [index for index in rest if any(columns[index]) and not _is_bookkeeping(columns[index])] or rest[:1]

    lengths = {index for index, text in permutations(rest[:4], 2) if _counts(columns[index], columns[text])}
    rest = [index for index in rest if index not in lengths] or rest[:1]
    labels = {label for label, text in permutations(rest[:4], 2) if _is_label(columns[label], columns[text])}
    if len(labels) == 1:
        (label,) = labels
        roles[label] = SPEAKER
        rest.remove(label)
    if len(rest) == 2 and is_second_form(columns[rest[0]], columns[rest[1]]):
        roles[rest.pop(0)] = RAW
    if len(rest) > 1:
        roles[max(rest, key=lambda index: _words(columns[index]))] = TEXT
        shown = " and ".join(f"{index + 1} ({columns[index][0][:30]!r})" for index in rest[:4])
        raise InputError(
            f"it is not clear what columns {shown} hold.\n"
            f"Name each as {', '.join(ROLES)}, as in metadata.columns={','.join(roles)}"
        )
    roles[rest[0]] = TEXT
    return roles


def _width(row: Sequence[str], delimiter: str) -> int:
    """In `a1,Yes, please` the second comma is prose, since the first has no space after it."""
    width = len(row)
    if delimiter in PUNCTUATION and not row[1].startswith(" "):
        while width > 2 and row[width - 1].startswith(" "):
            width -= 1
    return width


def _id_column(candidates: Sequence[int], rows: Rows, recordings: Recordings) -> int:
    columns = {index: {row[index].strip() for row in rows if index < len(row)} for index in candidates}
    # Each test only breaks the ties of the one before it.
    for test in (recordings.exact, recordings.find, lambda cell: cell.lower().endswith(READABLE_SUFFIXES)):
        if len(columns) > 1:
            found = {index: sum(map(bool, map(test, cells))) for index, cells in columns.items()}
            columns = {index: cells for index, cells in columns.items() if found[index] == max(found.values())}
    return next(iter(columns))


def _is_bookkeeping(cells: Sequence[str]) -> bool:
    """Whether a column holds durations, or the row numbers that pandas adds."""
    numbered = len(cells) > 2 and any(list(cells) == [str(n + first) for n in range(len(cells))] for first in (0, 1))
    return numbered or all(map(_MEASUREMENT.fullmatch, cells))


def _words(cells: Sequence[str]) -> float:
    return fmean([len(cell.split()) for cell in cells if cell] or [0])


def _counts(cells: Sequence[str], text: Sequence[str]) -> bool:
    """Whether a column counts the characters or words of each text, as Mimic Recording Studio writes."""
    if not all(cell.isdecimal() and len(cell) < 6 for cell in cells):
        return False
    pairs = list(zip(map(int, cells), text, strict=True))
    characters = sum(abs(count - len(each)) <= max(2, count // 10) and count > 3 for count, each in pairs)
    words = sum(count == len(each.split()) for count, each in pairs)
    return max(characters, words) >= 0.8 * len(pairs)


def _is_label(cells: Sequence[str], text: Sequence[str]) -> bool:
    """Whether a column looks like speakers: a few short names that repeat, on most rows."""
    filled = [cell for cell in cells if cell]
    names = set(filled)
    few = len(names) <= max(FEW_NAMES, len(filled) / 2) or all(map(is_numbered_name, names))
    if len(names) == len(filled) or not few or 2 * len(filled) <= len(cells):
        return False
    if any(len(name.split()) > 3 for name in names) or all(name.endswith(tuple(".!?。！？")) for name in names):
        return False
    pairs = filled_pairs(cells, text)
    if 2 * sum(similar(*pair) for pair in pairs) >= len(pairs):
        return False
    return len(names) * 2 <= len(set(text)) or _words(text) > 2 * _words(cells)
