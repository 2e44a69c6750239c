"""Run the web application on a listening socket."""

import ipaddress
import logging
import os
import socket
import sys
import threading

import uvicorn
from fastapi import FastAPI

from voxkiln.runtime.errors import InputError
from voxkiln.runtime.serve.connections import protocol_with_deadline

SECONDS_TO_FINISH, SECONDS_TO_CLOSE = 10, 2


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot listen on {host} port {port} ({error}). Choose another --host or --port.") from None
    # Connections inherit it. Without it, the end of a reply can wait 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def is_loopback(listener: socket.socket) -> bool:
    return ipaddress.ip_address(listener.getsockname()[0]).is_loopback


def server_for(app: FastAPI) -> uvicorn.Server:
    http = protocol_with_deadline(app.state.limits.stall_seconds)
    return uvicorn.Server(uvicorn.Config(app, http=http, log_config=None, timeout_graceful_shutdown=SECONDS_TO_FINISH))


def leave_soon() -> None:
    """Force an exit shortly. A model cannot be interrupted inside a sentence, which may take minutes."""
    timer = threading.Timer(SECONDS_TO_CLOSE, os._exit, [0])
    timer.daemon = True
    timer.start()


def log_requests() -> None:
    """Log a line for each request to standard error. The text to speak is in the body, which is not logged."""
    logging.basicConfig(stream=sys.stderr, format="%(message)s")
    logging.getLogger("uvicorn.access").setLevel(logging.INFO)
