"""Find the recording that an id means. Only files below the corpus folder are ever found."""

import unicodedata
from collections import defaultdict
from pathlib import Path, PurePosixPath

from voxkiln.runtime.audio import READABLE_SUFFIXES
from voxkiln.runtime.storage import files_under

USUAL_FOLDERS = ("wavs/", "wav/", "", "audio/", "clips/")
LONGEST_ID = 1000


class Recordings:
    def __init__(self, folder: Path) -> None:
        self._files = {_comparable(name): path for name, path in files_under(folder).items()}
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        for name in self._files:
            # macOS leaves a ._ twin of each file on a foreign disk.
            if name.endswith(READABLE_SUFFIXES) and not PurePosixPath(name).name.startswith("._"):
                self._by_stem[_stem(name)].append(name)

    @property
    def all(self) -> list[Path]:
        return [self._files[name] for names in self._by_stem.values() for name in names]

    def exact(self, clip_id: str) -> Path | None:
        name = _comparable(clip_id)
        names = (folder + name + suffix for folder in USUAL_FOLDERS for suffix in ("", *READABLE_SUFFIXES))
        return next((self._files[name] for name in names if name in self._files), None)

    def find(self, clip_id: str, speaker: str | None = None) -> list[Path]:
        """Every file that could be meant, so more than one is an ambiguity."""
        if not clip_id or len(clip_id) > LONGEST_ID:
            return []
        if path := self.exact(clip_id):
            return [path]
        wanted = PurePosixPath(_comparable(clip_id).casefold())
        if ".." in wanted.parts:
            return []
        names = self._by_stem.get(_stem(str(wanted)), [])
        if wanted.parent.name:
            # A path from another machine may be matched by name, but anna/1 must never become bob/1.
            names = _inside(names, wanted.parent.name) or [
                name for name in names if name.removesuffix(PurePosixPath(name).name) in USUAL_FOLDERS
            ]
        elif speaker:
            names = _inside(names, speaker.casefold()) or names
        return [self._files[name] for name in names]


def _inside(names: list[str], folder: str) -> list[str]:
    return [name for name in names if PurePosixPath(name).parent.name.casefold() == folder]


def _comparable(name: str) -> str:
    # macOS stores accents decomposed, while editors write them composed.
    stem, dot, suffix = unicodedata.normalize("NFC", name.replace("\\", "/").removeprefix("./")).rpartition(".")
    return stem + dot + (suffix.lower() if f".{suffix.lower()}" in READABLE_SUFFIXES else suffix)


def _stem(name: str) -> str:
    path = PurePosixPath(name)
    stem = (path.stem if path.suffix in READABLE_SUFFIXES else path.name).casefold()
    # Spreadsheets turn 007 into 7.
    return stem.lstrip("0") or "0" if stem.isdecimal() else stem
