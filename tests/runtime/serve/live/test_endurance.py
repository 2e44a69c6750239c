"""The WebSocket and Wyoming under bursts, and with clients that do not read, do not stop, or go away."""

import threading
from collections import Counter
from contextlib import ExitStack, suppress

import pytest
from websockets.exceptions import ConnectionClosed

from tests.support.live import SocketClient, WyomingClient, audio_and_ending, connected
from tests.support.serve import scripted, serve_command, until

pytestmark = pytest.mark.parametrize("kind", [SocketClient, WyomingClient])


def test_a_burst_fills_the_queue_and_the_rest_are_told_so(kind):
    with scripted(queue=4) as (server, speaker), ExitStack() as stack:
        clients = [stack.enter_context(connected(kind, server)) for _ in range(30)]
        for client in clients:
            client.add("wait")
        until(lambda: server.requests() == 5)
        server.speak().refused(503, None, "overloaded")
        speaker.go.release(5)
        firsts = [client.next() for client in clients]
        assert Counter(map(type, firsts))[bytes] == 5 and firsts.count("overloaded") == 25


def test_a_client_that_has_more_to_say_does_not_hold_the_worker(kind):
    with scripted() as (server, _), connected(kind, server) as client:
        client.add("one")
        assert isinstance(client.next(), bytes) and server.speak("two").status == 200
        client.end()
        assert audio_and_ending(client)[1] == "done"


def test_a_client_that_goes_away_stops_the_speech(kind):
    with scripted() as (server, speaker):
        with connected(kind, server) as client:
            client.add("wait one never")
            until(lambda: speaker.begun)
        until(lambda: server.requests() == 0)
        speaker.go.release()
        assert server.speak("two").status == 200 and speaker.begun == ["wait", "two"]


def test_a_client_that_never_reads_is_dropped(kind):
    with scripted(stall_seconds=0.5) as (server, _), connected(kind, server) as client:
        client.add("long")
        client.end()
        until(lambda: server.requests() == 1)
        assert server.speak("two").status == 200
        until(lambda: server.requests() == 0)
        audio, ending = audio_and_ending(client)
        assert ending is None and len(audio) < 600 * 48000


@pytest.mark.parametrize("piece", ["silence ", "", None], ids=["text", "empty pieces", "nothing"])
def test_a_client_that_never_stops_sending_or_never_starts_is_dropped(kind, piece):
    def flood():
        # Writing to a Wyoming client that has been closed raises ValueError.
        with suppress(OSError, ValueError, ConnectionClosed):
            while piece is not None:
                client.add(piece)

    limits = {"characters": 100} if piece else {"stall_seconds": 0.5}
    with scripted(**limits) as (server, _), connected(kind, server) as client:
        (sender := threading.Thread(target=flood)).start()
        assert server.speak("two").status == 200
        # A reset may overtake the error, since the server closes with unread input.
        assert audio_and_ending(client)[1] in ("string_too_long" if piece else "request_timeout", None)
        assert client.next() is None
        client.close()
        sender.join()
        until(lambda: server.requests() == 0)


def test_each_text_counts_against_the_rate_that_http_has_too(kind):
    with scripted(requests_per_minute=2) as (server, _), connected(kind, server) as client:
        assert server.speak("one").status == 200
        for ending in ("done", "rate_limit_exceeded"):
            client.add("one")
            client.end()
            assert audio_and_ending(client)[1] == ending


def test_sigterm_ends_the_server_cleanly(kind, tiny_voice, tmp_path):
    with serve_command(log := tmp_path / "log", tiny_voice, "--wyoming", "tcp://:0") as server:
        with connected(kind, server) as idle, connected(kind, server) as client:
            client.add("Go on, Ната. Sit down " if kind is WyomingClient else "Go on. Sit down ")
            assert isinstance(client.next(), bytes)
            server.process.terminate()
            with suppress(ConnectionClosed):
                client.end()
            # A Wyoming text gets its time to finish. A WebSocket is closed at once, with the code for a restart.
            assert audio_and_ending(client)[1] in (("done",) if kind is WyomingClient else ("done", None))
            assert idle.next() is None and server.process.wait(30) == 0
        assert "Traceback" not in log.read_text() and "Ната" not in log.read_text()
