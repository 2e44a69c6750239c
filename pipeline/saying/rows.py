"""The rows of `say --batch`: an id, which names a file, and a text."""

import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from voxkiln.runtime.console import note
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.text.files import read_lines
from voxkiln.runtime.text.table import PUNCTUATION, detect_delimiter, table_rows

_LONGEST_ID_BYTES = 200
# Windows takes these names for devices, whatever their suffix.
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)
_ID_HEADINGS = ("id", "name", "file")


@dataclass(frozen=True)
class Row:
    line: int
    id: str
    text: str


def read_rows(path: Path, suffix: str) -> list[Row]:
    """An id may end in `suffix` already. A first line with the headings `id` and `text` chooses among more columns."""
    lines = read_lines(path, strip=False)
    if not (delimiter := detect_delimiter(lines, lambda _: False)):
        raise InputError(f"{path} has no rows. Write each as id|text.")
    table = [row for row in table_rows(lines, delimiter, None, lambda _: False) if any(map(str.strip, row.cells))]
    headings = [cell.strip().lower() for cell in table[0].cells] if table else []
    id_heading = next((name for name in _ID_HEADINGS if name in headings and "text" in headings), None)
    columns = headings if id_heading else ["id", "text"]
    if unused := [name for name in columns if name and name not in (id_heading or "id", "text")]:
        note(f"  these columns of {path.name} are not used: {', '.join(unused)}")
    rows: dict[str, Row] = {}
    for row in table[bool(id_heading) :]:
        cells, extra = row.cells[: len(columns)], row.cells[len(columns) :]
        while extra and not extra[-1].strip():
            extra.pop()
        # A comma or a semicolon with a space after it is the text's own.
        if extra and delimiter in PUNCTUATION and columns[-1] == "text" and extra[0].startswith(" "):
            cells[-1], extra = delimiter.join([cells[-1], *extra]), []
        values = {name: cell.strip() for name, cell in zip(columns, cells, strict=False)}
        name, text = values.get(id_heading or "id", "").removesuffix(suffix), values.get("text", "")
        # Some file systems ignore case, and how an accent is encoded.
        key = unicodedata.normalize("NFC", name).casefold()
        if extra:
            fault = f"it has over {len(columns)} columns. Quote the text, or name the columns in a first line"
        elif not text:
            fault = f"it has no text. Write it as id{delimiter}text"
        elif not _is_a_file_name(name):
            fault = f"the id {name[:60]!r} cannot name a file. Use letters, digits, spaces, dots, - and _"
        elif key in rows:
            fault = f"the id {name!r} is on line {rows[key].line} too. Rename one"
        else:
            rows[key] = Row(row.line, name, text)
            continue
        raise InputError(f"{path}, line {row.line}: {fault}.")
    if not rows:
        raise InputError(f"{path} has no rows. Write each as id|text.")
    return list(rows.values())


def _is_a_file_name(name: str) -> bool:
    is_plain = all(unicodedata.category(letter)[0] in "LMN" or letter in " ._-" for letter in name)
    fits = 0 < len(name.encode()) <= _LONGEST_ID_BYTES
    return is_plain and fits and name[0] not in ".-" and not _DEVICE.fullmatch(name)
