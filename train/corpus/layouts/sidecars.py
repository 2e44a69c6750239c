"""A text file for each recording, beside it or in a folder of its own, as in LibriTTS, VCTK and aligners' corpora."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from voxkiln.runtime.audio.files import READABLE_SUFFIXES, seconds_in
from voxkiln.runtime.errors import InputError, first_line
from voxkiln.runtime.storage import files_under
from voxkiln.runtime.text.table import Transcript
from voxkiln.train.corpus.layouts.entries import Entry, lines_of, tidy
from voxkiln.train.corpus.options import MetadataOptions
from voxkiln.train.corpus.recordings import is_set_aside

# In the order of preference. LibriTTS has both `.normalized.txt` and `.original.txt`.
SUFFIXES = (".normalized.txt", ".txt", ".lab", ".original.txt")
# Longer recordings with a text each are chapters with their scripts, which `segment` takes.
LONGEST_CLIP_SECONDS, CLIPS_MEASURED = 30, 5
LARGEST_BYTES = 100_000
# VCTK has each clip from two microphones, and its makers report faults in the second.
_MICROPHONE = re.compile(r"_mic1$")
_TIMED = re.compile(r"\s*\d[\d.]*\s+\d[\d.]*\s+\S")

# A text file's path within the corpus folder, and the recordings that it could belong to.
Pairs = dict[PurePosixPath, list[Path]]


def sidecar_suffix(folder: Path) -> str | None:
    """The suffix of the text files, if most of the folder's recordings are clips that have one."""
    files = files_under(folder)
    paired = {suffix: [found[0] for found in _pairs(files, suffix).values() if found] for suffix in SUFFIXES}
    suffix = max(paired, key=lambda suffix: len(paired[suffix]))
    clips, recordings = paired[suffix], sum(name.lower().endswith(READABLE_SUFFIXES) for name in files)
    # VCTK has a text for just under half of its files.
    if len(clips) < max(2, recordings / 3):
        return None
    lengths = list(_lengths(clips[:: len(clips) // CLIPS_MEASURED + 1]))
    return None if 2 * sum(seconds > LONGEST_CLIP_SECONDS for seconds in lengths) > len(lengths) else suffix


def _lengths(clips: list[Path]) -> Iterator[float]:
    for clip in clips:
        with suppress(InputError):
            yield seconds_in(clip)


def read_sidecars(folder: Path, suffix: str, options: MetadataOptions, notes: list[str]) -> list[Entry]:
    pairs = _pairs(files_under(folder), suffix)
    # A text with no recording is a lost clip only in a folder of transcripts. Elsewhere it is a licence or a note.
    of_transcripts = {name.parent for name, found in pairs.items() if found}
    pairs = {name: found for name, found in pairs.items() if name.parent in of_transcripts}
    speakers = {name: _speaker(name) for name, found in pairs.items() if found}
    if options.speakers and not all(speakers.values()):
        speakers = {name: name.parent.name for name in pairs}
    notes.append(f"read from a {suffix} file for each recording; a line's number is its file's place in their order")
    if not all(speakers.values()):
        speakers = {}
        if len(of_transcripts) > 1:
            notes.append(f"the {len(of_transcripts)} folders are read as one speaker; metadata.speakers= picks folders")
    entries = []
    for number, (name, found) in enumerate(pairs.items(), start=1):
        text, fault = _text(folder / name, options.encoding)
        if len(found) != 1:
            fault = f"{len(found)} recordings have its name; put it beside its own" if found else "it has no recording"
        transcript = Transcript(number, str(name)[: -len(suffix)], text, speakers.get(name), fault)
        entries.append(Entry(transcript, found[0] if found else None))
    return entries


def _pairs(files: dict[str, Path], suffix: str) -> Pairs:
    """A recording in the text's own folder comes first, then one in a folder of the same name, then the only one."""
    names = [PurePosixPath(name) for name in files if name.lower().endswith(suffix)]
    names = [name for name in names if not is_set_aside(name.parent.parts)]
    recordings: dict[tuple[str, ...], list[Path]] = defaultdict(list)
    for listed, path in files.items() if names else ():
        name = PurePosixPath(listed)
        if name.suffix.lower() in READABLE_SUFFIXES and not is_set_aside(name.parent.parts):
            for key in {key for stem in (name.stem, _MICROPHONE.sub("", name.stem)) for key in _keys(name, stem)}:
                recordings[key].append(path)
    stems = {name: name.name[: -len(suffix)] for name in names}
    claims: dict[tuple[str, ...], int] = defaultdict(int)
    for name, stem in stems.items():
        for key in _keys(name, stem):
            claims[key] += 1
    # Where two texts could claim a recording, as `ann/1.txt` and `bob/1.txt` could, its name alone decides nothing.
    return {
        name: next((recordings[key] for key in _keys(name, stem) if claims[key] == 1 and key in recordings), [])
        for name, stem in stems.items()
    }


def _keys(name: PurePosixPath, stem: str) -> list[tuple[str, ...]]:
    stem = tidy(stem).casefold()
    return [("beside", str(name.parent), stem), ("alike", name.parent.name, stem), ("anywhere", stem)]


def _speaker(name: PurePosixPath) -> str | None:
    """VCTK's `p225/p225_001` and LibriTTS's `19/198/19_198_000000_000000` start with the name of a folder."""
    first = re.split("[_-]", name.name)[0]
    return first if first in name.parent.parts else None


def _text(file: Path, encoding: str | None) -> tuple[str, str | None]:
    """The text, and what is wrong with it."""
    try:
        lines = [line for _, line in lines_of(file, encoding, LARGEST_BYTES)]
    except InputError as error:
        return "", first_line(error)
    if len(lines) > 1 and all(map(_TIMED.match, lines)):
        return "", f"{file.name} holds timed labels; write only the words in it"
    return tidy(" ".join(lines)), None
