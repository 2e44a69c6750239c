"""Split a transcript file into cells.

The csv module cannot do this: a quotation that LJSpeech never closes makes it swallow the rows that follow.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

DELIMITERS = {"bar": "|", "tab": "\t", "semicolon": ";", "comma": ","}
# These delimiters also occur inside sentences.
PUNCTUATION = ",;"
MOST_LINES_IN_A_CELL = 10
LINES_SAMPLED = 200
LIKE_AN_ID = re.compile(r"[^\s\d]*\d\S*")

Lines = Sequence[tuple[int, str]]


@dataclass(frozen=True)
class TableRow:
    line: int
    last_line: int
    # Not stripped: a space after a comma tells prose from a new column.
    cells: list[str]


@dataclass(frozen=True)
class Transcript:
    """A row before its recording is looked for."""

    line: int
    id: str
    text: str
    speaker: str | None = None
    fault: str | None = None
    # The symbols that another preprocessor made of the text.
    symbols: str | None = None


def detect_delimiter(lines: Lines, names_audio: Callable[[str], bool]) -> str | None:
    """The delimiter that splits off the most names of recordings, or failing that, is on most lines."""
    sample = [line for _, line in lines[:: len(lines) // LINES_SAMPLED + 1]]

    def score(delimiter: str) -> tuple[int, bool, bool]:
        split = [line.split(delimiter, 20) for line in sample if delimiter in line]
        named = sum(any(names_audio(cell.strip().strip('"')) for cell in cells) for cells in split)
        return named, len(split) * 2 > len(sample), bool(split)

    best = max(DELIMITERS.values(), key=score)
    return best if any(score(best)) else None


def table_rows(lines: Lines, delimiter: str, quoting: str | None, names_audio: Callable[[str], bool]) -> list[TableRow]:
    """Parse a row as CSV if only CSV explains it, and literally if CSV cannot. Other rows follow the majority."""
    if quoting == "none":
        return [TableRow(number, number, line.split(delimiter)) for number, line in lines]
    rows = list(_parsed_rows(lines, delimiter, names_audio))
    quoted = [row for row in rows if row.as_csv and row.as_csv != row.literal]
    proofs = sum(row.only_csv for row in rows)
    stray = sum(row.stray_quote for row in rows)
    all_quoted = len(quoted) >= max(2, len(rows) - 1)
    is_csv = quoting == "csv" or delimiter in PUNCTUATION or proofs > stray or (all_quoted and not stray)
    return [TableRow(r.line, r.last_line, r.as_csv if r.as_csv and (is_csv or r.only_csv) else r.literal) for r in rows]


@dataclass(frozen=True)
class _ParsedRow:
    line: int
    last_line: int
    literal: list[str]
    as_csv: list[str] | None

    @property
    def only_csv(self) -> bool:
        """Whether the row's quotes hide a delimiter or a line end, escape a quote, or surround the first cell."""
        if self.as_csv is None or self.as_csv == self.literal:
            return False
        if self.last_line > self.line or len(self.as_csv) != len(self.literal) or self.as_csv[0] != self.literal[0]:
            return True
        return any('"' in cell and cell != raw for cell, raw in zip(self.as_csv, self.literal, strict=True))

    @property
    def stray_quote(self) -> bool:
        """Whether the row has a quote that no CSV writer would have left."""
        return self.as_csv in (None, self.literal) and any('"' in cell for cell in self.literal)


def _parsed_rows(lines: Lines, delimiter: str, names_audio: Callable[[str], bool]) -> Iterator[_ParsedRow]:
    def starts_a_row(line: str) -> bool:
        cells = [cell.strip().strip('"') for cell in line.split(delimiter, 20)]
        if len(cells) > 1 and (delimiter not in PUNCTUATION or LIKE_AN_ID.fullmatch(cells[0])):
            return any(map(names_audio, cells)) or '"' not in line.split(delimiter)[0]
        return any(map(names_audio, cells))

    index = 0
    while index < len(lines):
        number, text = lines[index]
        cells, last = _csv_cells(text, delimiter), index
        if cells is None:
            joined = text
            for following in range(index + 1, min(index + MOST_LINES_IN_A_CELL, len(lines))):
                if starts_a_row(lines[following][1]):
                    break
                joined += "\n" + lines[following][1]
                if cells := _csv_cells(joined, delimiter):
                    last = following
                    break
        yield _ParsedRow(number, lines[last][0], text.split(delimiter), cells)
        index = last + 1


def _csv_cells(text: str, delimiter: str) -> list[str] | None:
    """None if a cell opens a quote and does not end by closing it."""
    if '"' not in text:
        return text.split(delimiter)
    mark = re.escape(delimiter)
    cell = re.compile(rf' *+(?:"((?:[^"]++|"")*+)" *+|(?!")[^{mark}\n]*+)(?={mark}|\Z)')
    cells, position = [], 0
    while position <= len(text):
        match = cell.match(text, position)
        if match is None:
            return None
        cells.append(match[0] if match[1] is None else match[1].replace('""', '"'))
        position = match.end() + 1
    return cells
