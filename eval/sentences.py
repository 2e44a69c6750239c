"""Test sentences: a built-in set, or a user's text file, LJSpeech metadata or Seed-TTS list."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from voxkiln.eval.languages import family
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.text.files import read_lines

BUILT_IN_SETS = ("standard", "chat", "long")
LONGEST_SENTENCE = 2000
# By a line's number of columns: plain text, LJSpeech's two forms, and Seed-TTS without and with a recording.
_TEXT_COLUMN = {1: 0, 2: 1, 3: 2, 4: 3, 5: 3}
_HEADINGS = ("text", "transcript", "transcription", "sentence")


@dataclass(frozen=True)
class SentenceSet:
    # A file, or the name of a built-in set.
    file: Path | None
    name: str
    count: int | None
    built_in_folder: Path
    # For a language that has no built-in set.
    fallback: Sequence[str] = ()

    def sentences(self, language: str) -> list[str]:
        if self.file:
            return read_sentences(self.file)[: self.count]
        suffix = "" if self.name == "standard" else f".{self.name}"
        file = self.built_in_folder / f"{family(language)}{suffix}.txt"
        if file.is_file():
            return read_sentences(file)[: self.count]
        if suffix:
            have = ", ".join(sorted(path.name.split(".")[0] for path in file.parent.glob(f"*{suffix}.txt")))
            raise InputError(f"eval.sentences={self.name} exists in {have}, not in {language}. Give a file instead.")
        return list(self.fallback[: self.count])


def read_sentences(path: Path) -> list[str]:
    file = path / "metadata.csv" if path.is_dir() else path
    if not file.is_file():
        raise InputError(f"{path} has no metadata.csv. Give eval.sentences= a file with one sentence a line.")
    rows = [(number, [cell.strip() for cell in line.split("|")]) for number, line in read_lines(file)]
    rows = [(number, cells) for number, cells in rows if any(cells)]
    if not rows:
        raise InputError(f"{file} has no sentences. Write one on each line.")
    columns = len(rows[0][1])
    if columns > 1 and len(rows) > 1 and any(cell.lower() in _HEADINGS for cell in rows[0][1][1:]):
        del rows[0]
    sentences = []
    for number, cells in rows:
        if len(cells) != columns or columns not in _TEXT_COLUMN:
            raise InputError(
                f"{file}, line {number}: {len(cells)} columns, and the first line has {columns}. "
                "Write plain sentences without |, or the same LJSpeech or Seed-TTS columns on every line."
            )
        text = cells[_TEXT_COLUMN[columns]] or (cells[1] if columns == 3 else "")
        if not any(map(str.isalnum, text)):
            raise InputError(f"{file}, line {number}: there are no words to speak. Remove the line.")
        if len(text) > LONGEST_SENTENCE:
            raise InputError(f"{file}, line {number}: over {LONGEST_SENTENCE} characters. Split it into lines.")
        sentences.append(" ".join(text.split()))
    if columns == 3 and len(set(sentences)) * 2 <= len(sentences):
        raise InputError(f"{file}: the last column repeats like a label ({sentences[0]!r}). Give one sentence a line.")
    return sentences
