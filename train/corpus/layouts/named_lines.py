"""Lines of `name: text`, with comments that start with `;`, as Asterisk's sound packages have them."""

import re

from voxkiln.runtime.console import counted
from voxkiln.runtime.text.table import Lines, Transcript
from voxkiln.train.corpus.layouts.entries import Entry, tidy, unquoted
from voxkiln.train.corpus.recordings import Recordings

# A name holds none of a table's delimiters. The colon of a Windows path has a slash after it.
_NAMED = re.compile(r'([^:|\t,;"]{1,200}):(?![\\/])(.*)')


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
    return [(number, line) for number, line in unquoted(lines) if not line.startswith(";")]
