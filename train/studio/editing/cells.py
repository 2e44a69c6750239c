"""Write cells of a delimited table in the table's own manner, leaving the other cells as they were typed."""

import re
from collections.abc import Collection, Mapping

from voxkiln.runtime.errors import InputError
from voxkiln.runtime.text.table import PUNCTUATION, table_rows
from voxkiln.train.corpus.columns import RAW, TEXT, TableForm
from voxkiln.train.corpus.forms import spells_out
from voxkiln.train.studio.editing.lines import FileLines


class Cells:
    def __init__(self, file: FileLines, form: TableForm, quoting: str | None, ids: Collection[str]) -> None:
        self._file, self._delimiter, self._roles = file, form.delimiter, form.roles
        self._rows = {row.line: row for row in table_rows(file.numbered(), form.delimiter, quoting, ids.__contains__)}
        is_csv = quoting == "csv" or form.delimiter in PUNCTUATION or any(map(self._is_quoted, self._rows))
        self._is_csv = is_csv and quoting != "none"

    def lines_of(self, line: int) -> list[str]:
        """The row that starts on this line. A quoted line end makes it several lines."""
        return self._file.lines[line - 1 : self._rows[line].last_line]

    def changed_row(self, line: int, values: Mapping[str, str]) -> str:
        """The row, with new values for some of its columns, by their roles."""
        typed, old = self._typed_cells(line), dict(zip(self._roles, self._rows[line].cells, strict=False))
        values = dict(values)
        if TEXT in values:
            # The text as written has to agree with the text as spoken, or the row is rejected.
            raw = old.get(RAW, "").strip()
            if raw and (raw == old.get(TEXT, "").strip() or not _only_spells_out(raw, values[TEXT])):
                values[RAW] = values[TEXT]
            # Cells past the last column are the rest of a text that held the delimiter.
            if self._roles[-1] == TEXT and any(map(str.strip, self._rows[line].cells[len(self._roles) :])):
                del typed[len(self._roles) :]
        for role, value in values.items():
            typed += [""] * ((index := self._roles.index(role)) + 1 - len(typed))
            typed[index] = self._cell(value, like=typed[index] if self._is_quoted(line) else "")
        return self._delimiter.join(typed)

    def new_row(self, values: Mapping[str, str]) -> str:
        """Columns that voxkiln does not read are left empty."""
        values = {RAW: values[TEXT], **values}
        return self._delimiter.join(self._cell(values.get(role, ""), like="") for role in self._roles)

    def _is_quoted(self, line: int) -> bool:
        return self._rows[line].cells != "\n".join(self.lines_of(line)).replace("\ufeff", "").split(self._delimiter)

    def _typed_cells(self, line: int) -> list[str]:
        row, mark = "\n".join(self.lines_of(line)), re.escape(self._delimiter)
        if not self._is_quoted(line):
            return row.split(self._delimiter)
        return re.findall(rf'((?:\ufeff? *"(?:[^"]|"")*+")?[^{mark}]*){mark}', row + self._delimiter)

    def _cell(self, value: str, like: str) -> str:
        if like.lstrip().startswith('"') or (self._is_csv and (self._delimiter in value or '"' in value)):
            return '"' + value.replace('"', '""') + '"'
        if self._delimiter in value:
            raise InputError(f"The text cannot hold {self._delimiter!r}, which separates this file's columns.")
        return value


def _only_spells_out(raw: str, spoken: str) -> bool:
    """Whether the written text has digits that the spoken one spells out, so that it is still worth keeping."""
    return any(map(str.isdigit, raw)) and spells_out(raw, spoken)
