"""Lines of `name: text`, with comments that start with `;`, as Asterisk's sound packages have them."""

import re

from voxkiln.runtime.console import counted
from voxkiln.runtime.text.table import Lines, Transcript
from voxkiln.train.corpus.layouts.entries import Entry, tidy
from voxkiln.train.corpus.recordings import Recordings

# A name holds none of a table's delimiters. The colon of a Windows path has a slash after it.
_NAMED = re.compile(r'([^:|\t,;"]{1,200}):(?![\\/])(.*)')
# A spreadsheet puts quotation marks around a line that holds a comma, and may pad it with empty cells.
_AS_A_CELL = re.compile(r'"((?:[^"]|"")*+)"[,;\t]*')


def has_named_lines(lines: Lines, recordings: Recordings) -> bool:
    named = [_NAMED.match(line) for _, line in _without_comments(lines[:200])]
    names = [found[1].strip() for found in named if found]
    return 2 * len(names) > len(named) and any(map(recordings.find, names))


def read_named_lines(lines: Lines, notes: list[str]) -> list[Entry]:
    rows = _without_comments(lines)
    notes.append("read as lines of `name: text`")
    if comments := len(lines) - len(rows):
        notes.append(f"{counted(comments, 'comment')} skipped")
    return [
        Entry(Transcript(number, found[1].strip(), tidy(found[2])))
        if (found := _NAMED.match(line))
        else Entry(Transcript(number, line, "", fault="the line is not `name: text`; start a comment with ;"))
        for number, line in rows
    ]


def _without_comments(lines: Lines) -> Lines:
    bare = ((number, _unquoted(line.strip())) for number, line in lines)
    return [(number, line) for number, line in bare if line.strip(",\t") and not line.startswith(";")]


def _unquoted(line: str) -> str:
    return cell[1].replace('""', '"').strip() if (cell := _AS_A_CELL.fullmatch(line)) else line
