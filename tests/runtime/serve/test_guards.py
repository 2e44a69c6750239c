"""Queueing, streaming, limits and failures, over a fake speaker whose timing the test controls."""

import http.client
import json

import pytest

from tests.support.serve import FORMATS, SPEECH, scripted, until
from voxkiln.runtime.serve.limits import RateLimit


def pcm(text, **fields):
    return {"input": text, "response_format": "pcm", **fields}


def test_audio_starts_before_the_text_is_finished():
    with scripted() as (server, speaker):
        for format in FORMATS:
            reply = server.send(SPEECH, {"input": "one wait", "response_format": format, "stream": True}).getresponse()
            # Half of the first second, in the smallest format. The second cannot be made until it has come.
            assert len(reply.read(4000)) == 4000
            speaker.go.release()
            assert len(reply.read()) > 4000


def test_a_client_that_leaves_stops_the_work():
    with scripted() as (server, speaker):
        speaking = server.send(SPEECH, pcm("one wait never"))
        until(lambda: "wait" in speaker.begun)
        waiting = server.send(SPEECH, pcm("nor this", stream=False))
        until(lambda: server.requests() == 2)
        speaking.close()
        waiting.close()
        until(lambda: server.requests() == 0)
        speaker.go.release()
        assert server.speak("next").status == 200 and speaker.begun == ["one", "wait", "next"]


def test_models_on_one_worker_take_turns_behind_a_bounded_queue():
    with scripted(queue=1) as (server, speaker):
        first = server.send(SPEECH, pcm("wait more", model="one"))
        until(lambda: speaker.begun)
        second = server.send(SPEECH, pcm("second", model="two"))
        until(lambda: server.requests() == 2)
        third = server.speak("third")
        third.refused(503, None, "overloaded")
        assert third.headers["retry-after"] == "1" and speaker.begun == ["wait"]
        speaker.go.release()
        assert [len(connection.getresponse().read()) for connection in (first, second)] == [96000, 48000]
        assert speaker.begun == ["wait", "more", "second"]


def test_a_client_that_stops_reading_holds_up_nobody():
    with scripted(stall_seconds=1) as (server, _):
        stalled = server.send(SPEECH, pcm("long")).getresponse()
        assert server.speak("next").status == 200
        until(lambda: server.requests() == 0)
        with pytest.raises(http.client.IncompleteRead):
            stalled.read()


def test_failures_are_never_passed_off_as_speech(caplog):
    with scripted() as (server, _):
        for text in ("broken", "nan"):
            assert "secret" not in server.speak(text).refused(500, None, "synthesis_failed")
        assert "/secret/model.onnx" in caplog.text
        assert server.ask("/tts", {"text": "one broken"}).json()["error"] == "synthesis_failed"
        server.speak("silence silence").refused(400, "input")
        server.speak("one unreadable", stream=False).refused(400, "input")
        with pytest.raises(http.client.IncompleteRead):
            server.speak("one unreadable")
        last_event = server.speak("one broken", stream_format="sse").content.split(b"data: ")[-1]
        assert json.loads(last_event)["error"]["code"] == "synthesis_failed"
        assert server.speak("one").status == 200


def test_the_key_guards_all_but_health_and_the_page():
    with scripted(key="sesame") as (server, speaker):
        for header in ({}, {"Authorization": "Bearer sesam"}, {"Authorization": "Bearer sésame"}):
            server.ask(SPEECH, pcm("one"), header).refused(401, None, "invalid_api_key")
        routes = server.ask("/openapi.json").json()["paths"]
        open_routes = [route for route in routes if "get" in routes[route] and server.ask(route).status != 401]
        assert open_routes == ["/health"] and server.ask("/health").json() == {"ok": True}
        assert server.ask("/tts", {"text": "one"}).json()["error"] == "unauthorized"
        assert server.ask("/webui").status == 200 and speaker.begun == []
        assert server.openai("sesame").audio.speech.create(model="one", voice="only", input="one").content


def test_limits_on_size_and_rate():
    with scripted(requests_per_minute=4, characters=5) as (server, speaker):
        # An iterator is sent in chunks, with no length to go by.
        server.ask(SPEECH, iter([b" " * 40000] * 2)).refused(413, None, "request_too_large")
        server.speak("sixsix").refused(400, "input", "string_too_long")
        server.ask(SPEECH, pcm("one"), {"Origin": "null", "Content-Type": "text/plain"}).refused(415, None)
        assert server.speak("five5").status == 200
        refusal = server.speak("one")
        refusal.refused(429, None, "rate_limit_exceeded")
        assert 0 < int(refusal.headers["retry-after"]) <= 15 and speaker.begun == ["five5"]
        assert server.ask("/health").status == 200


def test_each_client_has_a_bucket_that_refills():
    now = 1000.1
    limit = RateLimit(7, lambda: now)
    assert [limit.wait_for("a") for _ in range(9)] == pytest.approx([0] * 7 + [60 / 7] * 2)
    assert limit.wait_for("b") == 0
    now += 9
    assert limit.wait_for("a") == 0 and limit.wait_for("a") > 0
    now += 600
    assert sum(limit.wait_for("a") == 0 for _ in range(20)) == 7
