"""Clients that wait for a running server's first audio. The memory that the table shows is the client's."""

import atexit
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from wyoming.audio import AudioChunk
from wyoming.event import read_event, write_event
from wyoming.tts import Synthesize

from tests.support.speechd import dispatcher


def wyoming(threads: int, words: list[str], text: str) -> Callable[[], None]:
    """`words` start the server, and lack only its address."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = free.getsockname()
    server = subprocess.Popen([*words, f"tcp://127.0.0.1:{address[1]}"], stderr=subprocess.DEVNULL)
    atexit.register(server.terminate)
    while (client := socket.socket()).connect_ex(address):
        if server.poll() is not None:
            raise RuntimeError(f"The server stopped with exit code {server.returncode}.")
        time.sleep(0.1)
    client.close()

    def work() -> None:
        # Home Assistant connects anew for each text.
        with socket.create_connection(address) as connection, connection.makefile("rwb") as stream:
            write_event(Synthesize(text).event(), stream)
            while not AudioChunk.is_type(read_event(stream).type):
                pass

    return work


def speech_dispatcher(threads: int, bundle: str, text: str) -> Callable[[], None]:
    """Debian's server plays through PulseAudio, and the time is until a recorder there has the first sound."""
    atexit.register((stack := ExitStack()).close)
    home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    server = stack.enter_context(dispatcher(home, bundle, latency_ms=5))
    ask, _ = stack.enter_context(server.session())

    def work() -> None:
        server.sound.so_far()
        ask("SPEAK")
        ask(f"{text}\n.")
        while not server.sound.is_sounding():
            time.sleep(0.001)
        # The next round has to start from silence.
        ask("CANCEL self")

    return work
