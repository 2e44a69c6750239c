"""Close the connections of clients that have gone quiet. uvicorn does that only between two requests."""

import asyncio

import h11
from uvicorn.protocols.http.h11_impl import H11Protocol
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol

# Our own messages wait for room to be sent, so only the answers to a flood of pings can pile up this far.
_MOST_UNSENT_BYTES = 4 << 20


def protocol_with_deadline(seconds: float) -> type[asyncio.Protocol]:
    """A client has this long to send a whole request, and to take the last of a reply that closes its connection."""

    class Protocol(H11Protocol):
        _was_closing = False

        def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
            super().connection_made(transport)
            self._timer = self.loop.call_later(seconds, self._check)

        def on_response_complete(self) -> None:
            self._restart_timer()
            super().on_response_complete()

        def handle_websocket_upgrade(self, event: h11.Request) -> None:
            self._timer.cancel()
            super().handle_websocket_upgrade(event)

        def connection_lost(self, exc: Exception | None) -> None:
            self._timer.cancel()
            super().connection_lost(exc)

        def _restart_timer(self) -> None:
            self._timer.cancel()
            self._timer = self.loop.call_later(seconds, self._check)

        def _check(self) -> None:
            # A transport that is closing waits until the client has taken every byte, which may be never.
            if self._was_closing or self.conn.their_state in (h11.IDLE, h11.SEND_BODY):
                self.transport.abort()
            else:
                self._was_closing = self.transport.is_closing()
                self._restart_timer()

    return Protocol


def socket_protocol_with_deadline(seconds: float) -> type[asyncio.Protocol]:
    """A WebSocket's client has this long to take the last of what was sent, once the connection is closing."""

    class Protocol(WebSocketsSansIOProtocol):
        def data_received(self, data: bytes) -> None:
            super().data_received(data)
            if self.transport.get_write_buffer_size() > _MOST_UNSENT_BYTES:
                self.transport.abort()

        def on_task_complete(self, task: asyncio.Task[None]) -> None:
            super().on_task_complete(task)
            self.loop.call_later(seconds, self.transport.abort)

    return Protocol
