"""Encode a request's speech into parts that are small enough to send, each with the words that go with it."""

from collections.abc import AsyncIterator, Awaitable, Iterator

import anyio
from anyio.to_thread import run_sync

from voxkiln.runtime.serve.encoding import Encoder, Format
from voxkiln.runtime.serve.limits import Limits
from voxkiln.runtime.serve.pauses import Piece
from voxkiln.runtime.serve.requests import SpeechRequest
from voxkiln.runtime.words import Timing

# Sending in parts is what lets a slow reader be told from one that has stopped. The size is a multiple of 6, so that
# parts hold whole samples, and their base64 texts can be joined.
_PART_BYTES = 3 << 14
Part = tuple[bytes, Timing | None]


class Stalled(Exception):
    """The client is connected but takes no audio."""


async def patiently(sending: Awaitable[None], limits: Limits) -> None:
    with anyio.move_on_after(limits.stall_seconds) as patience:
        await sending
    if patience.cancelled_caught:
        raise Stalled


class Sender:
    def __init__(self, request: SpeechRequest, format: Format, *, streams: bool) -> None:
        self._model_rate = request.model.speaker.sample_rate
        self._encoder = Encoder(format, self._model_rate, request.sample_rate, streaming=streams)
        self.rate, self.seconds = self._encoder.rate, 0.0
        # The words that go with the next part. They are never sent later than their audio.
        self._unsent: Timing | None = None

    async def add(self, piece: Piece) -> AsyncIterator[Part]:
        if piece.timing:
            self._unsent = Timing.joined([self._unsent or Timing(), piece.timing])
        for samples in piece.samples():
            self.seconds += len(samples) / self._model_rate
            # In another thread, while the worker goes on to the next sentence.
            audio = await run_sync(self._encoder.add, samples)
            for start in range(0, len(audio), _PART_BYTES):
                yield self._part(audio[start : start + _PART_BYTES])

    async def finish(self) -> int:
        """Returns how many bytes of audio `rest` has."""
        return await run_sync(self._encoder.finish)

    def rest(self) -> Iterator[Part]:
        while (audio := self._encoder.read(_PART_BYTES)) or self._unsent not in (None, Timing()):
            yield self._part(audio)

    def close(self) -> None:
        self._encoder.close()

    def _part(self, audio: bytes) -> Part:
        timing, self._unsent = self._unsent, self._unsent and Timing()
        return audio, timing
