"""Text files as people save them."""

import codecs
import re
from pathlib import Path

from voxkiln.runtime.errors import InputError

# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def decode(content: bytes, name: str) -> str:
    """UTF-8, or whatever a byte order mark says. Other encodings are refused, since a guess can be wrong."""
    encoding = next((encoding for mark, encoding in _MARKS if content.startswith(mark)), "utf-8-sig")
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        line = len(content[: error.start + 1].splitlines())
        raise InputError(f"{name}, line {line}: this is not UTF-8 text. Save it as UTF-8.") from None
    if "\x00" in text.rstrip("\x00"):
        raise InputError(f"{name} holds NUL bytes, as UTF-16 without a byte order mark does. Save it as UTF-8.")
    # Joined files keep their marks, and old editors end a file with Ctrl-Z.
    return text.replace("\ufeff", "").rstrip("\x00\x1a")


def read_lines(path: Path) -> list[tuple[int, str]]:
    """The lines that are not blank, stripped, with their numbers as an editor shows them."""
    lines = re.split(r"\r\r?\n|\r|\n", decode(path.read_bytes(), str(path)))
    return [(number, line.strip()) for number, line in enumerate(lines, start=1) if line.strip()]
