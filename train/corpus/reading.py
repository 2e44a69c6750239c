"""Read an LJSpeech-style folder. Every line that is not blank ends as a row or as a rejection."""

import unicodedata
from dataclasses import dataclass
from pathlib import Path

from voxkiln.runtime.errors import InputError
from voxkiln.runtime.storage import files_under
from voxkiln.runtime.text.files import read_lines

METADATA = "metadata.csv"
# Marks a corpus that no person spoke, and names what did.
SYNTHETIC_NOTICE = "SYNTHETIC.txt"
AUDIO_FOLDERS = ("wavs/", "wav/", "")
AUDIO_SUFFIXES = ("", ".wav", ".flac", ".ogg", ".mp3")
_FORM = "id|text or id|raw text|spoken text"


@dataclass(frozen=True)
class Row:
    line: int
    id: str
    text: str
    audio: Path


@dataclass(frozen=True)
class Rejection:
    line: int
    id: str
    reason: str

    def __str__(self) -> str:
        return f"line {self.line} ({self.id}): {self.reason}"


@dataclass(frozen=True)
class Corpus:
    metadata: Path
    rows: list[Row]
    rejected: list[Rejection]


def read_corpus(folder: Path) -> Corpus:
    metadata = folder / METADATA
    if not folder.exists():
        raise InputError(f"{folder} does not exist. Give a folder that holds {METADATA} and wavs/.")
    if not folder.is_dir():
        raise InputError(f"{folder} is a file. Give the folder that holds {METADATA} and wavs/.")
    if not metadata.is_file():
        raise InputError(f"{folder} has no {METADATA}. Write one with a line per clip: {_FORM}.")
    # No CSV quoting: LJSpeech's own transcripts open quotations that they never close.
    lines = [(number, [cell.strip() for cell in line.split("|")]) for number, line in read_lines(metadata)]
    lines = [(number, cells) for number, cells in lines if any(cells)]
    widths = [len(cells) - (len(cells) > 3 and not cells[-1]) for _, cells in lines]
    if not any(width > 1 for width in widths):
        raise InputError(f"{metadata} has no line with a | in it. Write one line per clip: {_FORM}.")
    columns = 3 if widths.count(3) > widths.count(2) else 2

    if columns == 3:
        _refuse_speaker_column(metadata, [cells for _, cells in lines if len(cells) >= 3 and cells[1] and cells[2]])

    files = _audio_files(folder)
    rows, rejected = [], []
    first_use: dict[Path, int] = {}
    for number, cells in lines:
        audio = _find(files, cells[0])
        if reason := _fault(cells, columns, audio, first_use):
            rejected.append(Rejection(number, cells[0][:80], reason))
        elif audio:
            first_use[audio] = number
            rows.append(Row(number, cells[0], _text(cells), audio))
    return Corpus(metadata, rows, rejected)


def _refuse_speaker_column(metadata: Path, rows: list[list[str]]) -> None:
    """Raw and spoken text vary alike. A column that repeats while the other does not holds labels."""
    middle, last = ({cells[column] for cells in rows} for column in (1, 2))
    if rows and len(last) * 2 <= len(middle):
        raise InputError(f"{metadata}: the third column repeats like a label ({min(last)!r}). Keep only id|text.")
    if len(middle) > 1 and len(middle) * 2 <= len(last):
        raise InputError(f"{metadata}: the second column names {len(middle)} speakers. Keep the rows of one.")


def _text(cells: list[str]) -> str:
    text = cells[2] if len(cells) > 2 and cells[2] else cells[1]
    return unicodedata.normalize("NFC", " ".join(text.split()))


def _fault(cells: list[str], columns: int, audio: Path | None, first_use: dict[Path, int]) -> str | None:
    if len(cells) == 1:
        return f"no | in the line; write {_FORM}"
    # One column too many means a bar inside the text, and taking the last cell would lose words.
    if len(cells) > columns and any(cells[columns:]):
        return f"{len(cells)} columns where the file has {columns}; remove the | from the text"
    if not _text(cells):
        return "the text is empty"
    if audio is None:
        return f"no audio file; expected wavs/{cells[0][:80].removesuffix('.wav')}.wav"
    if audio in first_use:
        return f"the same audio as line {first_use[audio]}"
    return None


def _audio_files(folder: Path) -> dict[str, Path]:
    # macOS stores accents decomposed, while editors write them composed.
    return {_comparable(name): path for name, path in files_under(folder).items()}


def _comparable(name: str) -> str:
    stem, dot, suffix = unicodedata.normalize("NFC", name.replace("\\", "/")).rpartition(".")
    return stem + dot + (suffix.lower() if f".{suffix.lower()}" in AUDIO_SUFFIXES else suffix)


def _find(files: dict[str, Path], clip_id: str) -> Path | None:
    names = (prefix + clip_id.removeprefix("./") + suffix for prefix in AUDIO_FOLDERS for suffix in AUDIO_SUFFIXES)
    return next((files[name] for name in map(_comparable, names) if name in files), None)
