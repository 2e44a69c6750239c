"""How a clip is cut before Whisper hears it, and how many tokens Whisper may write."""

from collections.abc import Iterator

import numpy as np

from voxkiln.runtime.audio.samples import Audio

RATE, FRAME = 16_000, 320
# The decoder has 448 positions, and its prompt takes some of them.
MOST_TOKENS = 440
# Whisper has next to no tokens for these languages' scripts, and spells them byte by byte.
_IN_BYTES = {"am", "as", "bn", "bo", "gu", "hi", "hy", "ka", "km", "kn", "lo", "ml", "mr", "my", "ne", "pa", "sa", "si"}
_IN_BYTES |= {"ta", "te", "th", "yi"}
TOKENS_PER_SECOND, BYTES_PER_SECOND = 24, 64
QUIET_SECONDS, MARGIN_SECONDS = 1.0, 0.3
# The level of faint noise as a share of the loudest frame's level: 20 dB below it.
FAINT = 0.1


def token_limit(audio: Audio, code: str | None) -> int:
    """Limits the loops that bad audio causes. An unknown language gets the higher limit, as it may be any."""
    rate = BYTES_PER_SECOND if code is None or code in _IN_BYTES else TOKENS_PER_SECOND
    return min(MOST_TOKENS, 16 + round(len(audio) / RATE * rate))


def pieces(audio: Audio, code: str | None) -> Iterator[Audio]:
    """Speech whose bytes might not fit the decoder is cut at its quietest frames."""
    longest = MOST_TOKENS * RATE // BYTES_PER_SECOND
    while code in _IN_BYTES and len(audio) > longest:
        levels = np.convolve(_levels(audio[longest // 2 : longest]), np.ones(5), "valid")
        cut = longest // 2 + (int(levels.argmin()) + 2) * FRAME
        yield audio[:cut]
        audio = audio[cut:]
    yield audio


def without_faint_tail(audio: Audio) -> Audio:
    """Whisper hears "you" in a stretch of faint noise."""
    levels, frames = _levels(audio), round(QUIET_SECONDS * RATE / FRAME)
    if len(levels) <= frames or (floor := levels[-frames:].max()) >= FAINT * levels.max():
        return audio
    last = np.flatnonzero(levels > 1.5 * floor)[-1]
    return audio[: (last + 1) * FRAME + round(MARGIN_SECONDS * RATE)]


def _levels(audio: Audio) -> Audio:
    frames = audio[: len(audio) // FRAME * FRAME].reshape(-1, FRAME)
    return np.asarray(frames.std(axis=1))
