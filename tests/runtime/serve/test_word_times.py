"""Word times, sample rates and telephone formats over HTTP."""

import base64
import io
import json

import av
import numpy as np
import pytest
import soundfile

from tests.support.serve import decoded, likeness
from voxkiln.runtime.audio.writing import SYNTHETIC

TEXT, CAPTIONED = "Go **on**, a red hen. Sit down!", "/dev/captioned_speech"


@pytest.fixture(scope="module")
def expected(models):
    return models["tiny"].worker.call(lambda: models["tiny"].speaker.speak(TEXT, seed=0))


def events(reply):
    return [json.loads(line[6:]) for line in reply.content.splitlines() if line]


@pytest.mark.parametrize("format", ["pcm", "mp3", "flac"])
def test_sse_events_have_the_words(server, expected, format):
    *deltas, _ = events(server.speak(TEXT, seed=0, stream_format="sse", response_format=format))
    assert [word for delta in deltas for word in delta["words"]] == [word.as_json() for word in expected.words]


def test_a_model_without_durations_has_null_words_and_is_refused_captions(server):
    assert events(server.speak(model="super", stream_format="sse"))[0]["words"] is None
    assert "supertonic" in server.ask(CAPTIONED, {"input": TEXT, "model": "super"}).refused(400, "model")
    body = {"input": TEXT, "model": "super", "return_timestamps": False, "stream": False}
    assert server.ask(CAPTIONED, body).json()["timestamps"] is None


@pytest.mark.parametrize("stream", [True, False])
def test_captioned_speech_has_kokoro_fastapis_shape(server, expected, stream):
    body = {"input": TEXT, "seed": 0, "response_format": "wav", "stream": stream, "sample_rate": 96000}
    parts = [json.loads(line) for line in server.ask(CAPTIONED, body).content.splitlines()]
    assert (len(parts) > 1) == stream and {part["audio_format"] for part in parts} == {"audio/wav"}
    times = [{"word": word.text, "start_time": word.start, "end_time": word.end} for word in expected.words]
    assert [word for part in parts for word in part["timestamps"]] == times
    samples, rate = decoded(b"".join(base64.b64decode(part["audio"], validate=True) for part in parts), "wav")
    assert len(samples) / rate == pytest.approx(expected.seconds, abs=0.001)


@pytest.mark.parametrize("format", ["mp3", "opus", "aac", "flac", "wav"])
def test_a_format_has_the_rate_that_was_asked_for_and_its_tag(server, format):
    reply = server.speak(TEXT, response_format=format, sample_rate=8000)
    with av.open(io.BytesIO(reply.content)) as container:
        stream = container.streams.audio[0]
        assert (SYNTHETIC in (container.metadata | stream.metadata).values()) == (format != "aac")
        # Opus always decodes at 48 kHz.
        assert reply.headers["X-Sample-Rate"] == "8000" and stream.rate == (48000 if format == "opus" else 8000)


@pytest.mark.parametrize(("format", "encoding"), [("mulaw", "ULAW"), ("alaw", "ALAW")])
def test_telephone_formats_are_at_8_khz(server, expected, format, encoding):
    content = io.BytesIO(server.speak(TEXT, seed=0, response_format=format).content)
    samples, _ = soundfile.read(content, samplerate=8000, channels=1, subtype=encoding, format="RAW")
    assert likeness(samples, 8000, expected.samples, expected.sample_rate) > 0.99


def test_loudness_and_a_bad_rate(server):
    loud, quiet = (decoded(server.speak(seed=0, loudness=lufs).content, "wav")[0] for lufs in (-30, -36))
    assert 20 * np.log10(loud.std() / quiet.std()) == pytest.approx(6, abs=0.05)
    server.speak(loudness=3).refused(400, "loudness")
    assert "12000" in server.speak(response_format="opus", sample_rate=22050).refused(400, "sample_rate")
