"""Run the web application on a listening socket."""

import asyncio
import ipaddress
import logging
import os
import socket
import sys
import threading
from contextlib import suppress
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import uvicorn
from fastapi import FastAPI

from voxkiln.runtime.errors import InputError
from voxkiln.runtime.serve.connections import protocol_with_deadline, socket_protocol_with_deadline

if TYPE_CHECKING:
    from voxkiln.runtime.serve.live.wyoming import WyomingServer

SECONDS_TO_FINISH, SECONDS_TO_CLOSE = 10, 2


def listen(host: str, port: int, keys: str = "--host or --port") -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot listen on {host} port {port} ({error}). Choose another {keys}.") from None
    # Connections inherit it. Without it, the end of a reply can wait 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def listen_for_wyoming(uri: str) -> socket.socket:
    """The protocol has no key, so an address without a host means loopback."""
    parts, port = urlsplit(""), None
    with suppress(ValueError):
        parts = urlsplit(uri if "://" in uri else f"tcp://{':' * uri.isdecimal()}{uri}")
        port = parts.port
    if parts.scheme != "tcp" or port is None:
        raise InputError(f"--wyoming {uri} is not an address to listen on. Write it as tcp://127.0.0.1:10200.")
    return listen(parts.hostname or "127.0.0.1", port, "--wyoming address")


def url_of(listener: socket.socket, scheme: str = "http") -> str:
    host, port = listener.getsockname()[:2]
    return f"{scheme}://[{host}]:{port}" if ":" in host else f"{scheme}://{host}:{port}"


def is_loopback(listener: socket.socket) -> bool:
    return ipaddress.ip_address(listener.getsockname()[0]).is_loopback


class _Server(uvicorn.Server):
    """Runs a Wyoming server too, on the same event loop, since the two share their workers' queues."""

    wyoming: "WyomingServer | None" = None

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        if self.wyoming:
            await self.wyoming.start()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await asyncio.gather(super().shutdown(sockets), *[self.wyoming.stop(SECONDS_TO_FINISH)] if self.wyoming else [])


def server_for(app: FastAPI, wyoming: "WyomingServer | None" = None) -> uvicorn.Server:
    limits = app.state.limits
    config = uvicorn.Config(
        app,
        http=protocol_with_deadline(limits.stall_seconds),
        ws=socket_protocol_with_deadline(limits.stall_seconds),
        ws_max_size=limits.body_bytes,
        # A client's answer to a ping would wait behind the audio that it is still playing.
        ws_ping_interval=None,
        # Audio hardly compresses, and a small compressed message could unpack to a large one.
        ws_per_message_deflate=False,
        log_config=None,
        timeout_graceful_shutdown=SECONDS_TO_FINISH,
    )
    server = _Server(config)
    server.wyoming = wyoming
    return server


def leave_soon() -> None:
    """Force an exit shortly. A model cannot be interrupted inside a sentence, which may take minutes."""
    timer = threading.Timer(SECONDS_TO_CLOSE, os._exit, [0])
    timer.daemon = True
    timer.start()


def log_requests() -> None:
    """Log a line for each request to standard error. The text to speak is in the body, which is not logged."""
    logging.basicConfig(stream=sys.stderr, format="%(message)s")
    logging.getLogger("uvicorn.access").setLevel(logging.INFO)
