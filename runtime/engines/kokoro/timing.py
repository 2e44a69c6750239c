"""When each of Kokoro's symbols is heard, which is not quite when its durations say."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxkiln.runtime.audio.samples import Audio
from voxkiln.runtime.words import TimedSymbols
from voxkiln.runtime.words.matching import is_sound

# A sound begins about this many frames before its symbol does, as the first sound after a silence shows.
LEAD_FRAMES = 1
# A frame whose peak is below this share of the sentence's peak is silent.
QUIET = 0.02


def timed_symbols(symbols: str, durations: NDArray[Any], audio: Audio) -> TimedSymbols:
    """`durations` has the frames of each symbol, and of the padding before and after them."""
    ends = np.cumsum(durations.clip(min=1)).astype(np.int64)
    hop, edges = len(audio) // ends[-1], (ends[:-1] - LEAD_FRAMES).clip(min=0)
    peaks = np.abs(audio[: hop * ends[-1]]).reshape(-1, hop).max(axis=1)
    is_heard = peaks > QUIET * peaks.max()
    # The model counts much of a pause as part of the sound before it, which would keep a word lit, or a mouth open.
    for place, (symbol, following) in enumerate(zip(symbols, f"{symbols[1:]}.", strict=True)):
        if is_sound(symbol) and following != " " and not is_sound(following):
            heard = np.flatnonzero(is_heard[edges[place] : edges[place + 1]])
            edges[place + 1] = min(edges[place + 1], edges[place] + heard.max(initial=0) + 1)
    return TimedSymbols(symbols, edges * float(hop))
