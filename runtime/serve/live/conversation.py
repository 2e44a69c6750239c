"""The texts of one connection. Each arrives in pieces, and is spoken while the rest of it is still to come."""

import asyncio
import math
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import closing
from functools import cached_property, partial

import anyio

from voxkiln.runtime.serve.encoding import Format
from voxkiln.runtime.serve.errors import ApiError
from voxkiln.runtime.serve.limits import Limits
from voxkiln.runtime.serve.pauses import Piece
from voxkiln.runtime.serve.requests import SpeechGuard, SpeechRequest
from voxkiln.runtime.serve.sending import Part, Sender, patiently
from voxkiln.runtime.speaking.stream import SpeechStream

# A client that has this many texts waiting is not read from until one has been spoken.
MOST_WAITING = 64


class Idle(ApiError):
    def __init__(self, limits: Limits) -> None:
        super().__init__(408, "request_timeout", f"No text came for {limits.stall_seconds:g} s. Connect again.")


class LiveText:
    def __init__(self, request: SpeechRequest, format: Format, *, timed: bool = False) -> None:
        self.request, self._format, self._guard = request, format, SpeechGuard(request, timed=timed)
        self._length, self._unread, self.is_ended = 0, "", False
        self._changed = anyio.Event()

    @property
    def is_empty(self) -> bool:
        return self.is_ended and not self._length

    def add(self, piece: str) -> None:
        self._length += len(piece)
        self.request.check_length(self._length)
        if piece:
            self._unread += piece
            self._changed.set()

    def end(self) -> None:
        self.is_ended = True
        self._changed.set()

    async def speak(self, send: Callable[[Part, int], Awaitable[None]]) -> None:
        """`send` is given each part with its sample rate. The worker is free for others while text is awaited."""
        limits = self.request.limits
        with self.request.model.worker.place(), closing(Sender(self.request, self._format, streams=True)) as sender:
            async for text, is_last in self._arrivals():
                with self.request.model.worker.speaking(partial(self._pieces, text, is_last)) as pieces:
                    async for piece in pieces:
                        async for part in sender.add(piece):
                            await patiently(send(part, sender.rate), limits)
            await sender.finish()
            for part in sender.rest():
                await patiently(send(part, sender.rate), limits)

    async def _arrivals(self) -> AsyncIterator[tuple[str, bool]]:
        """All the text that has come since the last time, and whether it is the last."""
        is_last = False
        while not is_last:
            with anyio.move_on_after(self.request.limits.stall_seconds) as patience:
                await self._changed.wait()
            if patience.cancelled_caught:
                raise Idle(self.request.limits)
            text, is_last, self._unread, self._changed = self._unread, self.is_ended, "", anyio.Event()
            yield text, is_last

    @cached_property
    def _stream(self) -> SpeechStream:
        return self.request.live().new_stream()

    def _pieces(self, text: str, is_last: bool) -> Iterator[Piece]:
        """This runs on the worker's thread."""
        yield from self._guard.pieces(self._stream.finish(text) if is_last else self._stream.feed(text))
        if is_last:
            self._guard.require_sound()


class Conversation:
    """One task adds to the texts, and another runs `speak`."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        # The text that the client is still adding to.
        self.open_text: LiveText | None = None
        self._waiting: list[LiveText | None] = []
        self._changed = asyncio.Condition()
        self._speaking: anyio.CancelScope | None = None

    async def begin(self, text: LiveText) -> LiveText:
        self.end()
        await self._queue(text)
        self.open_text = None if text.is_ended else text
        return text

    def end(self) -> None:
        if self.open_text:
            self.open_text.end()
        self.open_text = None

    async def cancel(self) -> None:
        """Drop every text so far."""
        self.open_text, self._waiting = None, [each for each in self._waiting if each is None]
        if self._speaking:
            self._speaking.cancel()
        await self._queue(None)

    async def speak(
        self, speak_one: Callable[[LiveText], Awaitable[None]], cancelled: Callable[[], Awaitable[None]] | None = None
    ) -> None:
        """Speak the texts in order, and call `cancelled` after each `cancel`. It ends only by raising, as with Idle."""
        deadline = math.inf
        while True:
            # Only a text renews the deadline, so that an endless run of cancels does not hold the connection.
            deadline = min(deadline, anyio.current_time() + self._limits.stall_seconds)
            with anyio.CancelScope(deadline=deadline) as patience:
                async with self._changed:
                    while not self._waiting:
                        await self._changed.wait()
                    text = self._waiting.pop(0)
                    self._changed.notify_all()
            if patience.cancelled_caught:
                raise Idle(self._limits)
            if text:
                with anyio.CancelScope() as self._speaking:
                    await speak_one(text)
                deadline = math.inf
            elif cancelled:
                await cancelled()

    async def _queue(self, item: LiveText | None) -> None:
        async with self._changed:
            while len(self._waiting) >= MOST_WAITING:
                await self._changed.wait()
            self._waiting.append(item)
            self._changed.notify_all()


async def first_to_end(*tasks: Callable[[], Awaitable[None]]) -> None:
    """Run them side by side until one returns or raises, and then stop the others. Its error is raised as it is."""
    errors: list[Exception] = []

    async def run(task: Callable[[], Awaitable[None]]) -> None:
        try:
            await task()
        except Exception as error:
            errors.append(error)
        group.cancel_scope.cancel()

    async with anyio.create_task_group() as group:
        for task in tasks:
            group.start_soon(run, task)
    if errors:
        raise errors[0]
