"""Start a stream with a sentence's first clause. Kokoro's norms span a whole run, so it cannot speak in tiles."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from voxkiln.runtime.audio.samples import Audio
from voxkiln.runtime.engines.kokoro.package import SAMPLE_RATE
from voxkiln.runtime.engines.kokoro.timing import QUIET
from voxkiln.runtime.words import TimedSymbols

_CLAUSE_END = re.compile(r"[,;:—][\"”)]* ")
# The model says a word or two alone less well, so no part has fewer symbols than this.
FEWEST_SYMBOLS = 12
# A part may be this many times as long as all the speech before it. It is then ready before that has been played,
# provided that the model is a little over four times as fast as real time.
GROWTH = 4
# The silence on each side of a cut. Together they are about the model's own pause at a comma.
HALF_PAUSE_SECONDS = 0.1


def growing_parts(sentence: str, said: int) -> Iterator[str]:
    """Cut a sentence's symbols at clause ends, as seldom as the `said` symbols before it allow."""
    while len(sentence) > GROWTH * said:
        ends = [match.end() for match in _CLAUSE_END.finditer(sentence)]
        if not (ends := [end for end in ends if FEWEST_SYMBOLS < end <= len(sentence) - FEWEST_SYMBOLS]):
            break
        cut = max((end for end in ends if end <= GROWTH * said), default=ends[0])
        yield sentence[:cut].rstrip()
        sentence, said = sentence[cut:], said + cut
    yield sentence


def trimmed(
    timed: TimedSymbols, audio: Audio, speed: float, *, at_start: bool, at_end: bool
) -> tuple[TimedSymbols, Audio]:
    """The model puts a sentence's silence around every run. Inside a sentence, most of that is cut off."""
    heard = np.flatnonzero(np.abs(audio) > QUIET * np.abs(audio).max())
    if not (len(heard) and (at_start or at_end)):
        return timed, audio
    margin = round(HALF_PAUSE_SECONDS / speed * SAMPLE_RATE)
    start = max(0, heard[0] - margin) if at_start else 0
    audio = audio[start : heard[-1] + margin if at_end else None]
    return replace(timed, edges=(timed.edges - start).clip(0, len(audio) - 1)), audio
