"""Clients of the WebSocket and of Wyoming with one interface, on the `websockets` and `wyoming` packages."""

import base64
import json
import socket
from contextlib import ExitStack, closing, contextmanager, suppress

from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect
from wyoming.event import Event, read_event, write_event

SOCKET = "/v1/audio/speech/stream"


class SocketClient:
    def __init__(self, server, **options):
        self.close = (stack := ExitStack()).close
        url = server.url.replace("http", "ws") + SOCKET
        self.socket = stack.enter_context(connect(url, proxy=None, close_timeout=0.1, **options))

    def send(self, kind, **fields):
        self.socket.send(json.dumps({"type": kind, **fields}))

    def add(self, text):
        self.send("text", text=text)

    def end(self):
        self.send("flush")

    def event(self):
        """None once the server has closed the connection."""
        with suppress(ConnectionClosed):
            return json.loads(self.socket.recv(30))

    def next(self):
        """Some audio, `done`, an error's code, or None."""
        if not (event := self.event()):
            return None
        if event["type"] == "speech.audio.delta":
            return base64.b64decode(event["audio"])
        return event["error"]["code"] if event["type"] == "error" else event["type"].rpartition(".")[2]


class WyomingClient:
    def __init__(self, server):
        self.socket = socket.create_connection(server.wyoming, timeout=30)
        self._reading, self._writing, self._is_open = self.socket.makefile("rb"), self.socket.makefile("wb"), False

    def send(self, kind, **data):
        write_event(Event(kind, data), self._writing)

    def add(self, text):
        if not self._is_open:
            self._is_open = True
            self.send("synthesize-start")
        self.send("synthesize-chunk", text=text)

    def end(self):
        self._is_open = False
        self.send("synthesize-stop")

    def event(self):
        with suppress(ConnectionError):
            return read_event(self._reading)

    def next(self):
        while (event := self.event()) and event.type in ("audio-start", "audio-stop"):
            pass
        return event and (event.payload or event.data.get("code") or {"synthesize-stopped": "done"}[event.type])

    def close(self):
        for part in (self._reading, self._writing, self.socket):
            with suppress(OSError):
                part.close()


@contextmanager
def connected(kind, server, **options):
    with closing(kind(server, **options)) as client:
        yield client


def audio_and_ending(client):
    audio = b""
    while isinstance(found := client.next(), bytes):
        audio += found
    return audio, found
