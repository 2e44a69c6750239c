"""Find the recording that an id means. Only files below the corpus folder are ever found."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from voxkiln.runtime.audio.files import READABLE_SUFFIXES
from voxkiln.runtime.storage import files_under

USUAL_FOLDERS = ("wavs/", "wav/", "", "audio/", "clips/")
_USUAL = {name.rstrip("/") for name in USUAL_FOLDERS}
LONGEST_ID = 1000
_SET_ASIDE = re.compile(
    r"\..+|_*(reject|discard|delete|remove|exclude|unused|trash|junk|bad|old|backup|bak|archive|outtake|retake)(s|d|ed)?"
    r"([\W_]*(takes|clips|wavs|audio|files|\d+))?"
)
# This many consecutive rows in one folder are a recording session. Rejected takes are scattered instead.
SESSION_ROWS = 3


Folders = tuple[str, ...]


class Match(NamedTuple):
    # More than one file means that the id is ambiguous.
    found: list[Path]
    # A file of that name, in another speaker's folder or among takes that were set aside.
    passed_over: str | None

    def fault(self, clip_id: str) -> str | None:
        """Why the row has no one recording."""
        found, other = self
        if len(found) == 1:
            return None
        if not clip_id:
            return "the id is empty"
        if other:
            return f"no audio file with this id in the expected folder; if {other} is meant, put that path in the id"
        if not found:
            expected = clip_id[:80] if Path(clip_id[:80]).suffix else f"{clip_id[:80]}.wav"
            return f"no audio file; expected {expected if '/' in expected else f'wavs/{expected}'}"
        first, second = (f"{path.parent.name}/{path.name}" for path in found[:2])
        return f"both {first} and {second} match; put the folder and the suffix in the id"


class Recordings:
    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._files = {_comparable(name): path for name, path in files_under(folder).items()} if folder else {}
        self.all: list[Path] = []
        # Every speaker's folder may have a 1.wav, so a name alone can mean thousands of files.
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        self._usual: dict[str, list[Path]] = defaultdict(list)
        self._in_folder: dict[tuple[str, str], list[Path]] = defaultdict(list)
        self._below_folder: dict[tuple[str, str], list[Path]] = defaultdict(list)
        # Each name with and without its suffix. Of several formats of one clip, the first in the list of suffixes wins.
        self._named = dict(self._files)
        audio = [name for name in self._files if name.endswith(READABLE_SUFFIXES)]
        for name in sorted(audio, key=lambda name: READABLE_SUFFIXES.index(name[name.rindex(".") :])):
            self._named.setdefault(name.rpartition(".")[0], self._files[name])
        for name in audio:
            self.all.append(path := self._files[name])
            parent, file = _last_two(name)
            self._by_stem[stem := _stem(name)].append(path)
            self._in_folder[stem, parent.casefold()].append(path)
            self._usual[stem] += [path] if name.removesuffix(file) in USUAL_FOLDERS else []
            for part in set(self._folders(path)):
                self._below_folder[stem, part].append(path)

    def exact(self, clip_id: str) -> Path | None:
        name = _comparable(clip_id)
        for folder in USUAL_FOLDERS:
            if path := self._named.get(folder + name):
                return path
        return None

    def find(self, clip_id: str) -> list[Path]:
        """Every file that the id could mean."""
        if not clip_id or len(clip_id) > LONGEST_ID:
            return []
        return [path] if (path := self.exact(clip_id)) else self._by_name(clip_id)

    def match(self, rows: Sequence[tuple[str, str | None]]) -> list[Match]:
        """A match for each id and speaker. A name alone is weak evidence, so the other rows say which folders count."""
        speakers = {speaker.casefold() for _, speaker in rows if speaker}
        folder_names = {part for path in self.all for part in self._folders(path)}
        unusual = folder_names - _USUAL
        claims = Counter(_stem(i) for i, _ in {(_comparable(i), who) for i, who in rows}) if speakers else Counter()

        def candidates(clip_id: str, speaker: str | None) -> list[Path]:
            found, named = self.find(clip_id), _parent_name(clip_id)
            if named and not self.exact(clip_id):
                return [path for path in found if named not in unusual or named in self._folders(path)]
            if not speaker or not found or named:
                return found
            own, shared = speaker.casefold(), claims[_stem(_comparable(clip_id))] > 1
            if in_own := self._below_folder.get((_stem(_comparable(clip_id)), own)):
                return in_own
            if self.exact(clip_id):
                return [] if own in folder_names and shared else found
            return [] if own in folder_names or shared else [p for p in found if not speakers & {*self._folders(p)}]

        def trusted(path: Path, clip_id: str, speaker: str | None) -> bool:
            if (folders := self._folders(path)) not in strays or path == self.exact(clip_id):
                return True
            return folders[-1] in ((speaker or "").casefold(), _parent_name(clip_id)) and not is_set_aside(folders[:-1])

        found = [candidates(*row) for row in rows]
        strays = _strays([self._folders(path) for paths in found for path in paths])
        matches = []
        for row, paths in zip(rows, found, strict=True):
            kept = [path for path in paths if trusted(path, *row)]
            others = (path.relative_to(self._folder or "").as_posix() for path in ([] if kept else self.find(row[0])))
            matches.append(Match(kept, next(others, None)))
        return matches

    def unlisted(self, matches: Sequence[Match]) -> list[Path]:
        """The recordings that no row names. A manifest may reach one by another path than the corpus folder's."""
        named = {path for match in matches for path in match.found}
        others = sorted(set(self.all) - named)
        real = {path.resolve() for path in named.difference(self.all)} if others else set()
        return [path for path in others if not real or path.resolve() not in real]

    def _folders(self, path: Path) -> Folders:
        assert self._folder is not None
        return _folded(path.parts[len(self._folder.parts) : -1])

    def _by_name(self, clip_id: str) -> list[Path]:
        wanted = _comparable(clip_id).casefold()
        if ".." in wanted.split("/"):
            return []
        stem, (parent, _) = _stem(wanted), _last_two(wanted)
        if not parent:
            return self._by_stem.get(stem, [])
        # A path from another machine may be matched by name, but anna/1 must never become bob/1.
        return self._in_folder.get((stem, parent)) or self._usual.get(stem, [])


def _strays(row_folders: Sequence[Folders]) -> set[Folders]:
    """Folders named for rejected takes, and those with a few scattered clips that are missing from the main one."""
    rows_in = Counter(row_folders)
    runs = Counter(folders for folders, _ in groupby(row_folders))
    main = {folders for folders in rows_in if not is_set_aside(folders)}
    under_usual = sum(count for folders, count in rows_in.items() if not folders or folders[0] in _USUAL)

    def is_stray(folders: Folders) -> bool:
        if folders not in main:
            return bool(main)
        if runs[folders] == 1 and rows_in[folders] >= SESSION_ROWS:
            return False
        above = max(rows_in[folders[:depth]] for depth in range(len(folders)))
        return 3 * rows_in[folders] <= max(above, 0 if folders[0] in _USUAL else under_usual)

    return {folders for folders in rows_in if folders and is_stray(folders)}


def _parent_name(clip_id: str) -> str:
    return _last_two(_comparable(clip_id))[0].casefold()


def _last_two(name: str) -> tuple[str, str]:
    """The names of a path's folder and file. This runs for every cell of a corpus, where pathlib would be slow."""
    if "/" not in name and name != ".":
        return "", name
    *_, parent, file = "", "", *(part for part in name.split("/") if part not in ("", "."))
    return parent, file


@lru_cache(maxsize=4096)
def _folded(folders: Folders) -> Folders:
    return tuple(unicodedata.normalize("NFC", part).casefold() for part in folders)


def is_set_aside(folders: Folders) -> bool:
    return any(_SET_ASIDE.fullmatch(name.casefold()) for name in folders)


def _comparable(name: str) -> str:
    # macOS stores accents decomposed, while editors write them composed.
    stem, dot, suffix = unicodedata.normalize("NFC", name.replace("\\", "/").removeprefix("./")).rpartition(".")
    return stem + dot + (suffix.lower() if f".{suffix.lower()}" in READABLE_SUFFIXES else suffix)


def _stem(name: str) -> str:
    file = _last_two(name)[1]
    stem, dot, suffix = file.rpartition(".")
    stem = (stem if stem and dot + suffix in READABLE_SUFFIXES else file).casefold()
    # Spreadsheets turn 007 into 7.
    return stem.lstrip("0") or "0" if stem.isdecimal() else stem
