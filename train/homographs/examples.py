"""Sentences with one labelled homograph each."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from voxkiln.runtime.errors import InputError
from voxkiln.runtime.text.homographs import readings

_MARKED = re.compile(r"\{(\w+)\}")


@dataclass(frozen=True)
class Example:
    sentence: str
    start: int
    end: int
    reading: str

    @property
    def word(self) -> str:
        return self.sentence[self.start : self.end].lower()


def wikipedia(folder: Path) -> Iterator[Example]:
    """`folder` is `data/train` or `data/eval` of google-research-datasets/WikipediaHomographData."""
    if not (files := sorted(folder.glob("*.tsv"))):
        raise InputError(f"{folder} has no .tsv files. Name a checkout of WikipediaHomographData.")
    for file in files:
        with file.open(encoding="utf-8", newline="") as stream:
            for row in csv.DictReader(stream, delimiter="\t"):
                # The offsets count bytes.
                start, end = (len(row["sentence"].encode()[: int(row[edge])].decode()) for edge in ("start", "end"))
                yield Example(row["sentence"], start, end, row["wordid"])


def everyday() -> Iterator[Example]:
    """An encyclopedia has no requests, no questions and hardly any "I", so these model-written sentences add them."""
    names = {reading.name for each in readings().values() for reading in each}
    for line in Path(__file__).with_name("everyday.tsv").read_text("utf-8").splitlines():
        if not line.startswith("#"):
            reading, *sentences = line.split("\t")
            assert reading in names, reading
            for sentence in sentences:
                (marked,) = _MARKED.finditer(sentence)
                yield Example(_MARKED.sub(r"\1", sentence), marked.start(), marked.end() - 2, reading)
