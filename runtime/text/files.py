"""Read text files in the encodings and with the line endings that common editors produce."""

import codecs
import io
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO, cast

import webencodings

from voxkiln.runtime.errors import InputError
from voxkiln.runtime.storage import require_size

LARGEST_BYTES, MOST_LINES = 100_000_000, 500_000
_TOO_LARGE_CURE = "Check that it is the right file, or split it."


def decode(content: bytes, name: str, encoding: str | None = None, *, encoding_key: str | None = None) -> str:
    """Decode by the byte order mark, else by `encoding`, else as UTF-8. The encoding is never guessed.

    `encoding_key` is the setting, if there is one, with which the user can name the encoding.
    """
    codec = codecs.lookup(encoding or "utf-8")

    def cure(example: str) -> str:
        return "Save it as UTF-8" + (f", or name its encoding, as in {encoding_key}={example}" if encoding_key else "")

    try:
        text: str = webencodings.decode(content, webencodings.Encoding(codec.name, codec), "strict")[0]
    except UnicodeDecodeError as error:
        line = len(error.object[: error.start + 1].splitlines())
        raise InputError(
            f"{name}, line {line}: this is not {(encoding or error.encoding).upper()} text. {cure('cp1252')}."
        ) from None
    if "\x00" in text.rstrip("\x00"):
        raise InputError(
            f"{name} holds NUL bytes, as UTF-32 does, and UTF-16 without a byte order mark. {cure('utf-16-le')}."
        )
    # Concatenated files keep their byte order marks, and old editors end a file with Ctrl-Z.
    return text.replace("\ufeff", "").rstrip("\x00\x1a")


def read_lines(
    path: Path,
    encoding: str | None = None,
    *,
    encoding_key: str | None = None,
    strip: bool = True,
    most_bytes: int | None = None,
) -> list[tuple[int, str]]:
    """The lines that are not blank, with their numbers as an editor shows them."""
    require_size(path, most_bytes or LARGEST_BYTES, _TOO_LARGE_CURE)
    return numbered_lines(decode(path.read_bytes(), str(path), encoding, encoding_key=encoding_key), path, strip=strip)


def numbered_lines(text: str, path: Path, *, strip: bool) -> list[tuple[int, str]]:
    lines = re.split(r"\r\r?\n|\r|\n", text, maxsplit=MOST_LINES)
    if len(lines) > MOST_LINES and lines[-1]:
        raise InputError(f"{path} has over {MOST_LINES:,} lines, which is the limit. {_TOO_LARGE_CURE}")
    return [(number, line.strip() if strip else line) for number, line in enumerate(lines, start=1) if line.strip()]


def decoded_pieces(stream: BinaryIO, name: str) -> Iterator[str]:
    """As `decode`, for a text of any length. From a pipe, each piece comes as soon as it has been written."""
    lines, blocks = 1, iter(partial(cast(io.BufferedIOBase, stream).read1, 1 << 16), b"")
    try:
        for piece in webencodings.iter_decode(blocks, "utf-8", "strict")[0]:
            if "\x00" in piece.rstrip("\x00"):
                raise InputError(f"{name} holds NUL bytes, so it is not text, or is UTF-32. Save it as UTF-8.")
            lines += piece.count("\n")
            yield piece.rstrip("\x00\x1a")
    except UnicodeDecodeError as error:
        line = lines + error.object[: error.start].count(b"\n")
        raise InputError(f"{name}, line {line}: this is not {error.encoding.upper()} text. Save it as UTF-8.") from None
