"""The cues of a Praat TextGrid, in its long or its short text form."""

import re
from collections.abc import Iterator
from itertools import pairwise

from voxkiln.runtime.errors import InputError, unknown
from voxkiln.train.segmenting.texts.cues import Cue

# Both forms are the same series of texts and numbers. The long form only adds names, indices and comments to it.
_VALUE = re.compile(r'"((?:[^"]|"")*+)"|![^\n]*|(?<![^\s=])(-?\d{1,9}(?:\.\d*)?(?:[eE][-+]?\d{1,2})?)(?!\S)')
# The usual names of tiers, with the more useful first: sentences have punctuation, which words lack.
_OF_TEXT = (r"sentences?|utterances?|utt|phrases?|transcript(?:ion)?s?|text|ortho(?:graphy)?", r"words?|ort(?:-mau)?")
_OF_SOUNDS = re.compile(r"\b(?:phon\w*|segments?|syllables?|tones?|mau|kan|notes?|comments?)\b", re.IGNORECASE)
# What aligners write where nothing is said.
_PAUSES = {"", "sil", "sp", "spn", "<sil>", "<eps>", "<p:>", "_", "#"}
# Tiers are different people's if fewer than this share of their intervals overlap.
MOST_OVERLAPS = 0.25


def textgrid_cues(content: str, wanted: str | None) -> list[Cue]:
    try:
        tiers = [(name, cues) for name, cues in _interval_tiers(content) if cues]
    except (StopIteration, RuntimeError, ValueError):
        raise InputError("it is a TextGrid that is cut off or damaged. Save it again from Praat") from None
    if wanted is not None and wanted not in dict(tiers):
        raise unknown("tier", wanted, dict(tiers))
    by_name = ([tier for tier in tiers if re.search(rf"(?i)\b(?:{names})$", tier[0])] for names in _OF_TEXT)
    chosen = next(filter(None, by_name), [tier for tier in tiers if not _OF_SOUNDS.search(tier[0])])
    chosen = chosen if wanted is None else [tier for tier in tiers if tier[0] == wanted]
    cues = sorted((cue for _, cues in chosen for cue in cues), key=lambda cue: cue.start)
    overlaps = sum(after.start < before.end - 0.01 for before, after in pairwise(cues))
    if tiers and (not cues or overlaps > MOST_OVERLAPS * len(cues)):
        names = ", ".join(repr(name[:40]) for name, _ in tiers[:8])
        raise InputError(f"it is not clear which of the tiers {names} holds the words. Name it with tier=")
    return cues


def _interval_tiers(content: str) -> Iterator[tuple[str, list[Cue]]]:
    values = (found[2] or found[1].replace('""', '"') for found in _VALUE.finditer(content) if found[0][0] != "!")

    def take(count: int) -> list[str]:
        return [next(values) for _ in range(count)]

    # The file's type, its class, its start and its end come before the number of tiers.
    for _ in range(int(take(5)[-1])):
        kind, name, _start, _end, size = take(5)
        items = [take(3 if kind == "IntervalTier" else 2) for _ in range(int(size))]
        if kind == "IntervalTier":
            cues = (Cue(n, float(a), float(b), [text], name) for n, (a, b, text) in enumerate(items, start=1))
            yield name, [cue for cue in cues if cue.lines[0].strip() not in _PAUSES]
