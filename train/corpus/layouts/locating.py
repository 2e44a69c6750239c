"""Find the file that lists a corpus's clips. Where several files do, the result is a pattern that matches them."""

import os
import re
from pathlib import Path

from voxkiln.runtime.storage import is_desktop_litter
from voxkiln.train.corpus.layouts.entries import suffix_of
from voxkiln.train.corpus.layouts.sidecars import SUFFIXES, sidecar_suffix
from voxkiln.train.corpus.preprocessed import DATASET, is_preprocessed

TABLES = ("metadata.csv", "metadata.tsv", "metadata.txt")
JSON_SUFFIXES, PARQUET = (".jsonl", ".json"), ".parquet"
# Hugging Face's folders for the parts of a data set. Each has a metadata file of its own.
SPLITS = ("train", "test", "validation", "dev")
_HUGGING_FACE = ("metadata.csv", "metadata.jsonl", "metadata.parquet")
# The first that exists is read. Of a corpus that is split, that is the part for training.
_LISTINGS = (
    *TABLES,
    DATASET,
    *_HUGGING_FACE[1:],
    # Common Voice. Its train.tsv has only one recording of each sentence.
    *("validated.tsv", "train.tsv"),
    # NeMo.
    *(f"{stem}{suffix}" for stem in ("manifest", "train_manifest", "manifest_train") for suffix in JSON_SUFFIXES),
    # Kaldi.
    *("wav.scp", "train/wav.scp", "data/train/wav.scp"),
    *(f"{folder}/{name}" for folder in ("train", "data/train") for name in _HUGGING_FACE),
)
_SHARDS = ("train*.parquet", "data/train*.parquet", "train/*.parquet", "*.parquet", "data/*.parquet")
_NO_CORPUS = re.compile(r"(?:invalidated|reported|\w+_sentences)\.tsv|(?i:readme|licen[cs]e)")


def find_listing(folder: Path, name: str | Path | None) -> Path | None:
    """The transcript file, or the pattern of a Parquet data set's shards."""
    if folder.is_file():
        return folder if suffix_of(folder) in (".jsonl", PARQUET) or _is_nemo_manifest(folder) else None
    if name:
        path = folder / name
        return path if path.is_file() or (folder.is_dir() and (shards(path) or sidecars_named(path))) else None
    for path in (folder / each for each in _LISTINGS):
        # A bundle has a manifest.json too.
        if path.is_file() and (path.suffix != ".json" or _is_nemo_manifest(path)):
            return path
    asterisks = sorted(folder.glob("core-sounds-*.txt*"))
    return next((path for each in _SHARDS if shards(path := folder / each)), asterisks[0] if asterisks else None)


def find_sidecars(folder: Path) -> Path | None:
    """A pattern such as `FOLDER/*.txt`, if the folder's recordings have a text file each."""
    suffix = sidecar_suffix(folder) if folder.is_dir() else None
    return folder / f"*{suffix}" if suffix else None


def sidecars_named(path: Path) -> str | None:
    """The suffix of the text files that a pattern stands for."""
    return path.name[1:] if path.name.startswith("*") and path.name[1:] in SUFFIXES else None


def shards(path: Path) -> list[Path]:
    if path.suffix.lower() != PARQUET or "**" in path.name:
        return []
    found = [path] if path.is_file() else sorted(path.parent.glob(path.name))
    return [file for file in found if file.is_file() and not is_desktop_litter(file.name)]


def audio_folder(folder: Path, file: Path) -> Path:
    """Where the recordings are looked for. Each split of a Hugging Face data set may have its own 1.wav."""
    is_a_split = file.stem == "metadata" and file.parent.name in SPLITS and file.is_relative_to(folder)
    return file.parent if folder.is_file() or is_a_split or is_preprocessed(file) else folder


def hint(folder: Path, name: str | Path | None) -> str | None:
    """Advice for a folder in which no transcript file was found. A file without words is never suggested."""
    paths = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    files = [path for path in paths if suffix_of(path) in (".csv", ".tsv", ".txt", *JSON_SUFFIXES) and path.is_file()]
    # Common Voice's lists of rejected clips and of sentences are no corpus.
    files = [file for file in files if _has_words(file) and not _NO_CORPUS.match(file.name)]
    if inner := next(
        (path for path in paths if path.is_dir() and os.access(path, os.X_OK) and find_listing(path, name)), None
    ):
        return f"If {inner} is the corpus, give that"
    largest = max(files, key=lambda file: file.stat().st_size, default=None)
    return f"If {largest.name} lists the clips, add metadata.file={largest.name}" if largest else None


def _start(file: Path) -> bytes:
    """The first bytes, without the zeros of UTF-16."""
    with file.open("rb") as stream:
        return stream.read(1 << 16).replace(b"\0", b"")


def _is_nemo_manifest(file: Path) -> bool:
    return suffix_of(file) in JSON_SUFFIXES and b'"audio_filepath"' in _start(file)


def _has_words(file: Path) -> bool:
    return any(b" " in line.strip() or not line.isascii() for line in _start(file).splitlines()[-50:])
