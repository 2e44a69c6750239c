"""What the readers of all layouts share: their result, and the lines of a file that may be compressed."""

import gzip
import re
import unicodedata
import zlib
from dataclasses import dataclass
from pathlib import Path

from voxkiln.runtime.errors import InputError, first_line
from voxkiln.runtime.text.files import LARGEST_BYTES, decode, numbered_lines, read_lines
from voxkiln.runtime.text.table import Lines, Transcript

ENCODING_KEY = "metadata.encoding"
_ONE_CELL = re.compile(r'"((?:[^"]|"")*+)"[,;\t]*')
# A start and an end in seconds. An end of None is the end of the recording.
Span = tuple[float, float | None]


@dataclass(frozen=True)
class Entry:
    """A row, with what its file says about where the audio is."""

    transcript: Transcript
    # The recording, if the reader has found it. Otherwise it is looked for in the corpus folder.
    audio: Path | None = None
    # The name to look for, if that is not the row's id.
    recording: str | None = None
    # The part of the recording that the row means, if that is not all of it.
    span: Span | None = None

    @property
    def name(self) -> str:
        return self.recording or self.transcript.id


def tidy(text: str) -> str:
    return unicodedata.normalize("NFC", " ".join(text.split()))


def suffix_of(file: Path) -> str:
    """The suffix in small letters, looking past a final `.gz`."""
    return Path(file.name.lower().removesuffix(".gz")).suffix


def lines_of(file: Path, encoding: str | None, most_bytes: int = LARGEST_BYTES) -> Lines:
    """The numbered lines that are not blank, with their spaces."""
    if file.suffix.lower() != ".gz":
        return read_lines(file, encoding, encoding_key=ENCODING_KEY, strip=False, most_bytes=most_bytes)
    try:
        with gzip.open(file) as stream:
            content = stream.read(LARGEST_BYTES + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{file} cannot be unpacked ({first_line(error)}). Copy it again.") from None
    if len(content) > LARGEST_BYTES:
        raise InputError(f"{file} unpacks to over {LARGEST_BYTES / 1e6:g} MB, which is the limit. Split it.")
    return numbered_lines(decode(content, str(file), encoding, encoding_key=ENCODING_KEY), file, strip=False)


def unquoted(lines: Lines) -> Lines:
    """Lines that start with a name, without the quotation marks and the empty rows that a spreadsheet adds."""
    cells = ((number, line.strip(), _ONE_CELL.fullmatch(line.strip())) for number, line in lines)
    bare = ((number, cell[1].replace('""', '"').strip() if cell else line) for number, line, cell in cells)
    return [(number, line) for number, line in bare if line.strip(",\t")]


def recording_at(path: str, file: Path) -> Path | None:
    """The recording that `file` names. A relative path starts where the file's writer ran, most often above it."""
    places = (folder / path.replace("\\", "/") for folder in file.absolute().parents[:4])
    try:
        return next((place for place in places if place.is_file()), None)
    except (OSError, ValueError):
        return None
