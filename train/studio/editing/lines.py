"""A text file as its lines, which give the same bytes again: the encoding, the byte order mark and each line end."""

import codecs
import re
from dataclasses import dataclass, replace
from typing import Self

from voxkiln.runtime.errors import InputError

_MARKS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
# The same line ends that `read_lines` counts, so that the line numbers agree.
_LINE_END = re.compile(r"(\r\r?\n|\r|\n)")


@dataclass(frozen=True)
class FileLines:
    mark: bytes
    encoding: str
    lines: list[str]
    # The end of each line. That of the last line may be empty.
    ends: list[str]
    # Old editors end a file with Ctrl-Z.
    padding: str

    @classmethod
    def of(cls, content: bytes, encoding: str | None) -> Self:
        mark = next((mark for mark in _MARKS if content.startswith(mark)), b"")
        # Python's codec with a signature would add a mark that this file does not have.
        encoding = _MARKS.get(mark) or codecs.lookup(encoding or "utf-8").name.removesuffix("-sig")
        whole = content[len(mark) :].decode(encoding)
        text = whole.rstrip("\x00\x1a")
        parts = _LINE_END.split(text)
        lines, ends = parts[::2], [*parts[1::2], ""]
        if not lines[-1]:
            del lines[-1], ends[-1]
        file = cls(mark, encoding, lines, ends, whole[len(text) :])
        if file.content() != content:
            raise InputError(f"Saving the file as {encoding} would change its other rows. Save it as UTF-8 first.")
        return file

    def content(self) -> bytes:
        text = "".join(line + end for line, end in zip(self.lines, self.ends, strict=True)) + self.padding
        try:
            return self.mark + text.encode(self.encoding)
        except UnicodeEncodeError as error:
            raise InputError(
                f"The transcript file is in {self.encoding}, which has no {text[error.start]!r}. "
                "Write that differently, or save the file as UTF-8."
            ) from None

    def numbered(self) -> list[tuple[int, str]]:
        """The lines as `read_lines` gives them."""
        lines = (line.replace("\ufeff", "") for line in self.lines)
        return [(number, line) for number, line in enumerate(lines, start=1) if line.strip()]

    def spliced(self, index: int, count: int, new: list[str]) -> Self:
        """With `new` in place of `count` lines. A file that has no line end after its last line stays that way."""
        usual = next(filter(None, self.ends), "\n")
        kept = self.ends[index : index + count][-1:] if new else []
        ends = [*self.ends[:index], *[usual] * (len(new) - len(kept)), *kept, *self.ends[index + count :]]
        ends = [end or usual for end in ends]
        if ends and self.ends and not self.ends[-1]:
            ends[-1] = ""
        return replace(self, lines=[*self.lines[:index], *new, *self.lines[index + count :]], ends=ends)

    def find(self, wanted: list[str], near: int) -> int | None:
        """The index at which these lines stand. If they stand in several places, the one that is nearest."""
        places = (at for at, line in enumerate(self.lines) if line == wanted[0])
        found = (at for at in places if self.lines[at : at + len(wanted)] == wanted)
        return min(found, key=lambda at: abs(at - near), default=None)
