"""What one bad text or one idle client can cost a server."""

import os
import re
import resource
import signal
import socket
import threading
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest

from tests.support.serve import SPEECH, scripted, serve_command, until
from voxkiln.runtime import load

PAUSES = "a[pause:60s]" * 34
MEGABYTE = 1 << 20


@pytest.fixture(scope="module")
def command(tiny_voice, tmp_path_factory):
    with serve_command(tmp_path_factory.mktemp("serve") / "log", tiny_voice) as server:
        yield server


def data_bytes(process):
    """What RLIMIT_DATA counts."""
    return 1024 * int(re.search(r"VmData:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1])


def test_a_long_abbreviation_is_spoken_and_the_server_goes_on(command):
    assert command.speak("a." * 200).status == 200 and command.speak("é." * 101).status == 200


def test_a_crash_of_espeak_costs_one_request(command):
    """The voice would refuse the scripts of a text that really crashes it, so here eSpeak is killed as it reads."""
    done = threading.Event()

    def kill_each_espeak():
        while not done.is_set():
            for listing in Path(f"/proc/{command.process.pid}/task").glob("*/children"):
                with suppress(OSError):
                    for child in listing.read_text().split():
                        os.kill(int(child), signal.SIGSEGV)

    (killer := threading.Thread(target=kill_each_espeak)).start()
    try:
        # On a busy machine a request can slip through before the kill.
        until(lambda: command.speak("Go on.").status == 400)
    finally:
        done.set()
        killer.join()
    assert command.speak("Go on.").status == 200


@pytest.mark.parametrize(
    "fields",
    [
        {"input": PAUSES},
        {"input": PAUSES, "stream": False},
        {"input": "Go. " * 38, "speed": 0.25, "settings": {"sentence_pause": 10}},
    ],
    ids=["pauses", "a whole file", "sentence_pause"],
)
def test_pauses_take_no_memory_for_clients_that_do_not_read(command, fields):
    """Each of these replies is over 150 MB as floats. The server gets that much for two of them."""
    assert command.speak("Go on.").status == 200
    limits = (data_bytes(command.process) + 150 * MEGABYTE, resource.RLIM_INFINITY)
    resource.prlimit(command.process.pid, resource.RLIMIT_DATA, limits)
    with ExitStack() as stack:
        body = {"response_format": "pcm", **fields}
        replies = [stack.enter_context(closing(command.send(SPEECH, body))).getresponse() for _ in range(2)]
        # A worker takes requests in order, so both have been made in full when this one is answered.
        assert command.speak("Go on.").status == 200
        assert [reply.status for reply in replies] == [200, 200]
        assert sum(map(len, iter(lambda: replies[1].read(MEGABYTE), b""))) > 1800 * 48000


def test_pauses_arrive_as_the_engine_made_them(command, tiny_voice):
    text = "[pause:1s]Go[pause:7.3s]on[pause:2s]"
    with load(tiny_voice) as speaker:
        expected = np.rint(speaker.speak(text, seed=1).samples.clip(-1, 1) * 32767)
    for stream in (True, False):
        content = command.speak(text, seed=1, stream=stream).content
        np.testing.assert_allclose(np.frombuffer(content.partition(b"data")[2][4:], "<i2"), expected, atol=1)


def test_a_request_that_is_half_sent_is_dropped():
    head = "POST {} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: 99\r\n"
    starts = {
        f'{head.format(SPEECH)}\r\n{{"input": ': b"HTTP/1.1 408",
        f"{head.format('/tts')}\r\n": b"HTTP/1.1 408",
        f"{head.format('/absent')}\r\n": b"HTTP/1.1 404",
        head.format(SPEECH): b"",
        "": b"",
    }
    with scripted(stall_seconds=1) as (server, _), ExitStack() as stack:
        address = ("127.0.0.1", urlsplit(server.url).port)
        clients = [stack.enter_context(socket.create_connection(address, timeout=20)) for _ in starts]
        for client, start in zip(clients, starts, strict=True):
            client.sendall(start.encode())
        for client, status in zip(clients, starts.values(), strict=True):
            # This reads until the server closes the connection.
            assert b"".join(iter(partial(client.recv, 4096), b""))[:12] == status


def test_a_request_may_wait_for_its_speech_longer_than_it_may_take_to_send():
    with scripted(stall_seconds=0.2) as (server, speaker):
        waiting = server.send(SPEECH, {"input": "wait", "response_format": "pcm"})
        until(lambda: speaker.begun)
        for _ in range(3):
            with socket.create_connection(("127.0.0.1", urlsplit(server.url).port), timeout=20) as idle:
                assert idle.recv(1) == b""
        speaker.go.release()
        assert len(waiting.getresponse().read()) == 48000
