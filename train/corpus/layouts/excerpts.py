"""Clips that are parts of a longer recording. Each is cut once, and kept in the cache."""

import math
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np
import soundfile

from voxkiln.runtime.audio.files import as_mono, read_blocks
from voxkiln.runtime.audio.samples import Audio
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.storage import cache_folder, digest, remembered_sha256, replacing
from voxkiln.train.corpus.layouts.entries import Span

LONGEST_SECONDS = 600
# A manifest rounds its times, so its last clip may end this long after the recording does.
OVERSHOOT_SECONDS = 0.1


def cached_clip(identity: object, suffix: str) -> Path:
    return cache_folder() / "features" / "unpacked" / f"{digest(identity)[:32]}{suffix}"


def excerpts(recording: Path, spans: Collection[Span]) -> dict[Span, Path | str]:
    """The file of each span, or why there is none. The recording is decoded at most once."""
    content = remembered_sha256(recording)
    paths = {span: cached_clip([content, span], ".wav") for span in spans if _is_possible(span)}
    reason = f"its times lie outside {recording.name}"
    try:
        for span, audio, rate in _cut(recording, [span for span, path in paths.items() if not path.is_file()]):
            with replacing(paths[span]) as scratch:
                soundfile.write(scratch, audio, rate, "FLOAT")
    except InputError as error:
        reason = str(error)
    impossible = f"its times do not give a clip of up to {LONGEST_SECONDS} s"
    return {
        span: impossible if span not in paths else paths[span] if paths[span].is_file() else reason for span in spans
    }


def _is_possible(span: Span) -> bool:
    start, end = span
    return 0 <= start < 1e7 and (end is None or start < end <= start + LONGEST_SECONDS)


def _cut(recording: Path, spans: list[Span]) -> Iterator[tuple[Span, Audio, int]]:
    """Only the samples of the spans that have begun and not ended are held in memory."""
    if not spans:
        return
    waiting = sorted(spans, key=lambda span: -span[0])
    begun: dict[Span, list[Audio]] = {}
    position, rate = 0, 1
    for block, rate in read_blocks(recording):
        while waiting and round(waiting[-1][0] * rate) < position + len(block):
            begun[waiting.pop()] = []
        for span, pieces in list(begun.items()):
            first, last = (round(seconds * rate) for seconds in (span[0], span[1] or span[0] + LONGEST_SECONDS))
            pieces.append(block[max(0, first - position) : last - position])
            if last <= position + len(block):
                yield span, as_mono(np.concatenate(begun.pop(span))), rate
        position += len(block)
        if not (waiting or begun):
            return
    for span, pieces in begun.items():
        if (span[1] or -math.inf) <= position / rate + OVERSHOOT_SECONDS:
            yield span, as_mono(np.concatenate(pieces)), rate
