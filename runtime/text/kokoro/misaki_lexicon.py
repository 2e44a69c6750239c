"""Look up English words in the lexicon that Kokoro was trained with. Only misaki's data is used, not its code."""

import json
from functools import cache, lru_cache
from importlib import metadata
from pathlib import Path

from voxkiln.runtime.errors import SetupError

# A word's symbols, or its symbols for each part of speech. None there means that its letters are spelt.
Entry = str | dict[str, str | None]
_ENTRY_START = b'\n  "'


def package_file(name: str) -> Path:
    try:
        return Path(str(metadata.distribution("misaki").locate_file(name)))
    except metadata.PackageNotFoundError:
        raise SetupError("Kokoro's reading needs misaki, which is not installed: pip install misaki") from None


def licence_file() -> Path:
    return package_file(next(str(file) for file in metadata.files("misaki") or () if file.name == "LICENSE"))


@cache
def files(language: str) -> tuple[Path, Path]:
    """The checked entries of `en-us` or `en-gb`, and the unchecked ones."""
    folder = package_file("misaki/data")
    return folder / f"{language[-2:]}_gold.json", folder / f"{language[-2:]}_silver.json"


@lru_cache(maxsize=20_000)
def entry(word: str, language: str) -> Entry | None:
    """The entry for exactly this spelling."""
    key = word.encode(errors="replace")
    return next(filter(None, (_search(_content(file), key) for file in files(language))), None)


@cache
def _content(file: Path) -> bytes:
    return file.read_bytes()


def _search(content: bytes, key: bytes) -> Entry | None:
    """The files are sorted and have one entry to a line, so a binary search spares `say` from parsing 6 MB of JSON."""
    low, high = 0, len(content)
    while low < high:
        middle = (low + high) // 2
        start = content.find(_ENTRY_START, middle, high + len(_ENTRY_START) - 1)
        end = content.find(b'": ', start)
        if start < 0 or (found := content[start + len(_ENTRY_START) : end]) > key:
            high = middle
        elif found < key:
            low = start + 1
        else:
            value: Entry = json.JSONDecoder().raw_decode(content[end + 3 : end + 1000].decode(errors="ignore"))[0]
            return value
    return None
