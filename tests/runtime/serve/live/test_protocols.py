"""What the WebSocket and Wyoming each say, on tiny models."""

import asyncio
import base64

import numpy as np
import pytest
from websockets.exceptions import InvalidStatus
from wyoming.audio import AudioChunk
from wyoming.client import AsyncTcpClient
from wyoming.info import Describe, Info
from wyoming.tts import Synthesize, SynthesizeVoice

from tests.support.live import SocketClient, WyomingClient, audio_and_ending, connected
from tests.support.serve import scripted
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.serve.server import listen_for_wyoming, url_of

TEXT = "Go on, a red hen. Sit down on it!"


def test_the_socket_speaks_before_the_flush_and_gives_what_http_gives(server):
    options = {"seed": 0, "sample_rate": 22050, "response_format": "pcm"}
    with connected(SocketClient, server) as client:
        client.send("start", **options)
        for letter in TEXT:
            client.add(letter)
        events = [client.event()]
        assert events[0]["words"][0]["text"] == "Go"
        client.end()
        events += iter(lambda: (event := client.event())["type"] != "speech.audio.done" and event, False)
    assert b"".join(base64.b64decode(event["audio"]) for event in events) == server.speak(TEXT, **options).content
    assert [TEXT[slice(*word["span"])] for event in events for word in event["words"]][-2:] == ["on", "it"]


def test_a_cancel_ends_every_text_so_far_and_the_next_is_spoken():
    with scripted() as (server, speaker), connected(SocketClient, server) as client:
        client.send("flush", text="one wait never")
        client.send("flush", text="nor")
        assert isinstance(client.next(), bytes)
        client.send("cancel")
        assert audio_and_ending(client)[1] == "cancelled"
        client.send("flush", text="next")
        speaker.go.release()
        audio, ending = audio_and_ending(client)
        assert (len(audio), ending) == (48000, "done") and not {"never", "nor"} & set(speaker.begun)


def test_a_text_that_fails_leaves_the_socket_open_and_a_bad_message_closes_it(caplog):
    with scripted() as (server, _):
        with connected(SocketClient, server) as client:
            for text, ending in (
                ("unreadable", "invalid_input"),
                ("broken", "synthesis_failed"),
                ("", "done"),
                ("one", "done"),
            ):
                client.send("flush", text=text)
                assert audio_and_ending(client)[1] == ending
        bad = {
            "[": "invalid_json",
            '{"type": "sing"}': "invalid_value",
            '{"type": "start", "voice": "x"}': "invalid_voice",
        }
        for message, code in bad.items():
            with connected(SocketClient, server) as client:
                client.socket.send(message)
                assert (client.next(), client.next()) == (code, None)


def test_the_socket_has_the_servers_key_origins_and_hosts():
    def status(**options):
        try:
            with connected(SocketClient, server, **options) as client:
                return client.socket.subprotocol or 101
        except InvalidStatus as refusal:
            return refusal.response.status_code

    with scripted(key="s3?>>") as (server, _):
        keyed = {"additional_headers": {"Authorization": "Bearer s3?>>"}}
        assert [status(), status(subprotocols=["bearer.x"]), status(**keyed)] == [401, 401, 101]
        assert status(subprotocols=["voxkiln", "bearer.czM_Pj4"]) == "voxkiln"
        assert [status(origin=origin, **keyed) for origin in ("https://other.test", "null", server.url)] == [
            403,
            403,
            101,
        ]
        upgrade = {
            "Host": "rebound.test",
            "Upgrade": "websocket",
            "Connection": "Upgrade",
            "Sec-WebSocket-Version": "13",
        }
        headers = upgrade | {"Sec-WebSocket-Key": "A" * 22 + "==", **keyed["additional_headers"]}
        server.ask("/v1/audio/speech/stream", headers=headers).refused(403, None, "host_not_allowed")


def test_wyomings_own_client_lists_the_voices_and_hears_one(server, models):
    async def converse():
        async with AsyncTcpClient(*server.wyoming) as client:
            await client.write_event(Describe().event())
            info, events = Info.from_event(await client.read_event()), []
            await client.write_event(Synthesize("Hola.", SynthesizeVoice(language="es_MX")).event())
            while not events or events[-1].type != "audio-stop":
                events.append(await client.read_event())
            return info, events

    info, (start, *chunks, _) = asyncio.run(converse())
    voices = {voice.name: voice.languages for voice in info.tts[0].voices}
    assert info.tts[0].supports_synthesize_streaming and voices["tiny"] == ["en-US"] and "omni/Ann Lee" in voices
    assert (start.type, start.data["rate"]) == ("audio-start", 24000)
    expected = models["koko"].worker.call(lambda: models["koko"].speaker.speak("Hola.", language="es")).samples
    heard = np.frombuffer(b"".join(AudioChunk.from_event(chunk).audio for chunk in chunks), "<i2") / 32767
    np.testing.assert_allclose(heard, expected, atol=1e-4)


def test_a_stream_as_home_assistant_sends_it_is_spoken_once():
    with scripted() as (server, speaker), connected(WyomingClient, server) as client:
        client.add("one ")
        assert client.event().type == "audio-start"
        client.add("two")
        client.send("synthesize", text="one two")
        client.end()
        assert audio_and_ending(client)[1] == "done" and speaker.begun == ["one", "two"]


@pytest.mark.parametrize(
    ("content", "code"),
    [
        (b'{"type": "synthesize", "data": {"text": "x", "voice": {"name": "/etc/passwd"}}}\n', "invalid_voice"),
        (b'{"type": "synthesize", "data": {"text": "x", "voice": {"language": "eu"}}}\n', "invalid_language"),
        (b'{"type": "synthesize", "data": {"text": 5}}\n', "invalid_value"),
        (b'{"type": "synthesize", "data": {"text": "broken"}}\n', "synthesis_failed"),
        (b'{"type": "audio-chunk", "payload_length": 99999999999}\n', "request_too_large"),
        (b"[1]\n", "invalid_json"),
        (b'POST / HTTP/1.1\r\n\r\n{"type": "synthesize", "data": {"text": "x"}}\n', None),
    ],
)
def test_a_bad_event_is_answered_and_ends_the_connection(content, code):
    with scripted() as (server, _), connected(WyomingClient, server) as client:
        client.socket.sendall(content)
        assert (client.next(), client.next()) == (code, None)


def test_wyoming_listens_on_loopback_unless_told_otherwise():
    for uri in ("tcp://:0", "0"):
        with listen_for_wyoming(uri) as listener:
            assert url_of(listener, "tcp").startswith("tcp://127.0.0.1:")
    for uri in ("unix:///a", "tcp://127.0.0.1", "tcp://[:1"):
        with pytest.raises(InputError, match="tcp://127"):
            listen_for_wyoming(uri)
