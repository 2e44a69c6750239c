"""A Kaldi data folder: `wav.scp` and `text`, and perhaps `utt2spk` and `segments`. No command in it is ever run."""

import re
from pathlib import Path

from voxkiln.runtime.errors import InputError
from voxkiln.runtime.text.table import Transcript
from voxkiln.train.corpus.layouts.entries import Entry, Span, lines_of, recording_at, tidy, unquoted

WAV_SCP, TEXT = "wav.scp", "text"
# These commands only decode one file, so reading that file gives the same sound.
_ONLY_DECODES = re.compile(
    r"(?:(?:\S*/)?(?:cat|flac(?: -[cds]+| --(?:silent|decode|stdout))+) (?P<file>[^\s|]+)"
    r"|(?:\S*/)?sox (?P<converted>[^\s|]+)(?: -r \d+k?| -b 16| -t wav)+ -) ?\|"
)
_IN_AN_ARCHIVE = re.compile(r"\.ark:\d+$")


def is_kaldi(file: Path) -> bool:
    return file.name == WAV_SCP or (file.name == TEXT and file.with_name(WAV_SCP).is_file())


def read_kaldi(file: Path, encoding: str | None, notes: list[str]) -> list[Entry]:
    """The rows are the lines of `text`."""
    texts = file.with_name(TEXT)
    if not texts.is_file():
        raise InputError(f"{file} has no file named {TEXT} beside it. Write one line for each clip: id, then text.")
    sources, speakers, segments = (_by_id(file.with_name(name), encoding) for name in (WAV_SCP, "utt2spk", "segments"))
    # Kaldi's advice for unknown speakers is to give each utterance its own id as its speaker.
    if all(utterance == speaker for utterance, speaker in speakers.items()):
        speakers = {}
    notes.append(f"read as a Kaldi data folder; the line numbers are those of {TEXT}")
    entries = []
    for number, utterance, text in _rows(texts, encoding):
        fault = path = span = None
        try:
            recording, span = _segment(segments.get(utterance, "")) if segments else (utterance, None)
            path = _path(recording, sources)
        except InputError as error:
            fault = str(error)
        transcript = Transcript(number, utterance, tidy(text), speakers.get(utterance) or None, fault)
        entries.append(Entry(transcript, recording_at(path, file) if path else None, path, span))
    return entries


def _rows(file: Path, encoding: str | None) -> list[tuple[int, str, str]]:
    """Each line's number, its first word, and the rest."""
    split = ((number, [*line.split(maxsplit=1), ""]) for number, line in unquoted(lines_of(file, encoding)))
    return [(number, parts[0], parts[1].strip()) for number, parts in split]


def _by_id(file: Path, encoding: str | None) -> dict[str, str]:
    values: dict[str, str] = {}
    for number, key, value in _rows(file, encoding) if file.is_file() else ():
        if values.setdefault(key, value) != value:
            raise InputError(f"{file}, line {number}: {key[:80]} is on an earlier line too. Remove one of them.")
    return values


def _segment(line: str) -> tuple[str, Span]:
    try:
        recording, start, end = line.split()
        # An end of -1 is the end of the recording.
        return recording, (float(start), None if float(end) == -1 else float(end))
    except ValueError:
        raise InputError("segments has no line of `id recording start end` for it") from None


def _path(recording: str, sources: dict[str, str]) -> str:
    if not (source := sources.get(recording)):
        raise InputError(f"{WAV_SCP} has no line for {recording[:80]}")
    if decoded := _ONLY_DECODES.fullmatch(" ".join(source.split())):
        source = decoded["file"] or decoded["converted"]
    elif source.endswith("|"):
        raise InputError(f"{WAV_SCP} gives a command, which voxkiln never runs; save its output, and name that file")
    elif _IN_AN_ARCHIVE.search(source):
        raise InputError(f"{WAV_SCP} gives a place in a Kaldi archive; write the clip out with wav-copy")
    return source.strip("\"'")
