"""Split a transcript file into cells.

The csv module cannot do this: a quotation that LJSpeech never closes makes it swallow the rows that follow.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

DELIMITERS = {"bar": "|", "tab": "\t", "semicolon": ";", "comma": ","}
# These also occur in sentences.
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


def detect_delimiter(lines: Lines, names_audio: Callable[[str], bool]) -> str | None:
    """The one that sets most recordings' names apart, or failing that is on most lines."""
    sample = [line for _, line in lines[:: len(lines) // LINES_SAMPLED + 1]]

    def score(delimiter: str) -> tuple[int, bool, bool]:
        split = [line.split(delimiter, 20) for line in sample if delimiter in line]
        named = sum(any(names_audio(cell.strip().strip('"')) for cell in cells) for cells in split)
        return named, len(split) * 2 > len(sample), bool(split)

    best = max(DELIMITERS.values(), key=score)
    return best if any(score(best)) else None


def table_rows(lines: Lines, delimiter: str, quoting: str | None, names_audio: Callable[[str], bool]) -> list[TableRow]:
    """A row is CSV if only CSV explains it, and literal if CSV cannot. The rest follow the file."""
    if quoting == "none":
        return [TableRow(number, number, line.split(delimiter)) for number, line in lines]
    readings = list(_readings(lines, delimiter, names_audio))
    quoted = [reading for reading in readings if reading.as_csv and reading.as_csv != reading.literal]
    proofs = sum(reading.only_csv for reading in readings)
    stray = sum(reading.stray_quote for reading in readings)
    all_quoted = len(quoted) >= max(2, len(readings) - 1)
    is_csv = quoting == "csv" or delimiter in PUNCTUATION or proofs > stray or (all_quoted and not stray)
    return [
        TableRow(r.line, r.last_line, r.as_csv if r.as_csv and (is_csv or r.only_csv) else r.literal) for r in readings
    ]


@dataclass(frozen=True)
class _Reading:
    line: int
    last_line: int
    literal: list[str]
    as_csv: list[str] | None

    @property
    def only_csv(self) -> bool:
        """Its quotes hide a delimiter or a line end, escape a quote, or surround the first cell."""
        if self.as_csv is None or self.as_csv == self.literal:
            return False
        if self.last_line > self.line or len(self.as_csv) != len(self.literal) or self.as_csv[0] != self.literal[0]:
            return True
        return any('"' in cell and cell != raw for cell, raw in zip(self.as_csv, self.literal, strict=True))

    @property
    def stray_quote(self) -> bool:
        """No CSV writer would have left it so."""
        return self.as_csv in (None, self.literal) and any('"' in cell for cell in self.literal)


def _readings(lines: Lines, delimiter: str, names_audio: Callable[[str], bool]) -> Iterator[_Reading]:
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
        yield _Reading(number, lines[last][0], text.split(delimiter), cells)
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
