"""The server's limits on request size, queue length and each client's request rate."""

import time
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass

MINUTE = 60


@dataclass(frozen=True)
class Limits:
    characters: int = 4096
    # Requests that may wait behind the one being spoken.
    queue: int = 32
    requests_per_minute: int | None = None
    # A client is dropped when it takes no audio for this long, or needs longer to send a request.
    stall_seconds: float = 60

    @property
    def body_seconds(self) -> float:
        """The time allowed for a body. It is below `stall_seconds`, so that a slow client still gets an error reply."""
        return self.stall_seconds / 2

    @property
    def body_bytes(self) -> int:
        # JSON's escapes take up to 12 bytes for a character.
        return 16 * max(self.characters, 4096)

    @property
    def audio_seconds(self) -> float:
        """The most audio in a reply. Any allowed text fits at the slowest speed, so only long pauses reach this."""
        return MINUTE + self.characters / 2


class RateLimit:
    """A bucket for each client, which holds a minute's requests and refills evenly."""

    def __init__(self, per_minute: int, clock: Callable[[], float] = time.monotonic) -> None:
        self._interval = MINUTE / per_minute
        self._clock = clock
        # When each bucket will be full again, least recently used first.
        self._full_at: OrderedDict[str, float] = OrderedDict()

    def wait_for(self, client: str) -> float:
        """Count a request and return 0, or return the seconds until one is allowed."""
        now = self._clock()
        while self._full_at and next(iter(self._full_at.values())) <= now:
            self._full_at.popitem(last=False)
        owed = max(self._full_at.get(client, now) - now, 0) + self._interval
        if (wait := round(owed - MINUTE, 6)) > 0:
            return wait
        self._full_at[client] = now + owed
        self._full_at.move_to_end(client)
        return 0
