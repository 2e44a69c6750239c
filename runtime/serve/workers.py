"""A worker is one thread that speaks one request at a time, with a bounded queue before it."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from voxkiln.runtime.serve.errors import ApiError

T = TypeVar("T")


class Worker:
    def __init__(self, name: str, queue: int) -> None:
        self.name = name
        # How many requests are waiting, being spoken or being sent. Only the event loop changes this count.
        self.requests = 0
        self._capacity = queue + 1
        self._thread = ThreadPoolExecutor(1, f"worker-{name}")

    def call(self, function: Callable[[], T]) -> T:
        """Run `function` on the worker's thread, between requests, and wait for the result."""
        return self._thread.submit(function).result()

    @contextmanager
    def place(self) -> Iterator[None]:
        """A place in the queue, which a request holds until all of its speech has been sent."""
        if self.requests >= self._capacity:
            raise ApiError(503, "overloaded", "The queue is full. Try again shortly.", retry_after=1)
        self.requests += 1
        try:
            yield
        finally:
            self.requests -= 1

    @contextmanager
    def speaking(self, start: Callable[[], Iterator[T]]) -> Iterator[AsyncIterator[T]]:
        """The pieces, as they are made. The thread never waits for the reader, and stops when the block is left."""
        loop, abandoned = asyncio.get_running_loop(), threading.Event()
        made: asyncio.Queue[T | None] = asyncio.Queue()

        def work() -> None:
            for piece in start():
                if abandoned.is_set():
                    return
                loop.call_soon_threadsafe(made.put_nowait, piece)

        async def pieces() -> AsyncIterator[T]:
            while (piece := await made.get()) is not None:
                yield piece
            await finished

        job = self._thread.submit(work)
        finished = asyncio.wrap_future(job)
        finished.add_done_callback(lambda _: made.put_nowait(None))
        try:
            yield pieces()
        finally:
            abandoned.set()
            job.cancel()
            finished.cancel()

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
