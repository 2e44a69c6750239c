"""Servers on free loopback ports, in a thread or as the command, and a scripted speaker for what needs timing."""

import http.client
import io
import json
import re
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass
from types import SimpleNamespace
from urllib.parse import urlsplit

import numpy as np

from voxkiln.runtime import Speech
from voxkiln.runtime.audio.samples import resample
from voxkiln.runtime.engines import VoiceFacts
from voxkiln.runtime.errors import InputError, ModelFault
from voxkiln.runtime.options import Options

SPEECH = "/v1/audio/speech"
FORMATS = ("mp3", "opus", "aac", "flac", "wav", "pcm")


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    content: bytes

    def json(self):
        return json.loads(self.content)

    def refused(self, status, param, code=None):
        error = self.json()["error"]
        assert (self.status, error["param"]) == (status, param), error
        assert (param or "") in error["message"] and error["code"] == (code or error["code"])
        return error["message"]


@dataclass
class Address:
    url: str
    process: subprocess.Popen | None = None
    # The host and the port.
    wyoming: tuple[str, int] | None = None

    def send(self, route, body=None, headers=()):
        """The connection, with the request sent and nothing read."""
        connection = http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=300)
        content = json.dumps(body) if isinstance(body, dict) else body
        connection.request("GET" if body is None else "POST", route, content, dict(headers))
        return connection

    def ask(self, route, body=None, headers=()):
        connection = self.send(route, body, headers)
        try:
            reply = connection.getresponse()
            return Reply(reply.status, reply.headers, reply.read())
        finally:
            connection.close()

    def speak(self, text="Go on.", **fields):
        return self.ask(SPEECH, {"input": text, "response_format": "wav", **fields})

    def openai(self, key="unused"):
        import openai

        return openai.OpenAI(base_url=f"{self.url}/v1", api_key=key, max_retries=0)

    def requests(self):
        return sum(self.ask("/health").json()["requests"].values())


@contextmanager
def serving(models, limits=None, key=None, **settings):
    from voxkiln.runtime.serve.app import create_app
    from voxkiln.runtime.serve.limits import Limits
    from voxkiln.runtime.serve.live.wyoming import WyomingServer
    from voxkiln.runtime.serve.server import listen, server_for, url_of

    app = create_app(models, limits or Limits(), key, **settings)
    with listen("127.0.0.1", 0) as listener, listen("127.0.0.1", 0) as for_wyoming:
        server = server_for(app, WyomingServer(for_wyoming, models, app.state.limits, app.state.access))
        address = Address(url_of(listener), wyoming=for_wyoming.getsockname())
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield address
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def serve_command(log, *words, python=(sys.executable,)):
    command = [*python, "-m", "voxkiln.pipeline.cli", "serve", "--port", "0", *map(str, words)]
    with log.open("w") as stream, subprocess.Popen(command, stderr=stream) as process:
        try:
            until(lambda: process.poll() is not None or "Serving on" in log.read_text(), seconds=300)
            assert process.poll() is None, log.read_text()
            wyoming = re.search(r"Wyoming is on tcp://(.+):(\d+)", log.read_text())
            url = re.search(r"Serving on (\S+)", log.read_text())[1]
            yield Address(url, process, wyoming and (wyoming[1], int(wyoming[2])))
        finally:
            process.terminate()


def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


def decoded(content, format):
    """Samples and their rate, by libsndfile where it knows the format, and otherwise by FFmpeg."""
    import av
    import soundfile

    if format == "pcm":
        return np.frombuffer(content, "<i2") / 32768, 24000
    if format == "wav":
        return soundfile.read(io.BytesIO(content))
    with av.open(io.BytesIO(content)) as container:
        stream, to_float = container.streams.audio[0], av.AudioResampler("flt")
        assert format in stream.codec_context.name
        frames = [part.to_ndarray()[0] for frame in container.decode(stream) for part in to_float.resample(frame)]
        return np.concatenate(frames), stream.rate


def likeness(samples, rate, expected, expected_rate):
    """The correlation of two waveforms. Lossy codecs add a delay and fill their last frame, which is allowed for."""
    expected = resample(expected.astype(np.float32), expected_rate, rate)[:-2]
    assert 0 <= len(samples) - len(expected) < 0.15 * rate
    delay = np.correlate(samples, expected).argmax()
    return np.corrcoef(samples[delay : delay + len(expected)], expected)[0, 1]


class ScriptedSpeaker:
    """A fake. Each word is a piece: `wait` blocks until `go` is released, and others fail or are silent or long."""

    sample_rate, target, label = 24000, "cpu", "fake"
    voices, languages = ("only",), ("en",)
    speeds = (0.25, 4)
    reader = SimpleNamespace(settings_type=Options, blends=False, about=VoiceFacts, clones=False, expression_tags=())
    engine = SimpleNamespace(gives_durations=False)
    bundle = SimpleNamespace(manifest=SimpleNamespace(family="fake", weights="stand-in"))

    def __init__(self):
        self.begun, self.go = [], threading.Semaphore(0)

    def new_stream(self, **_):
        return SimpleNamespace(feed=self.stream, finish=self.stream, utterances=str, speech=self.stream)

    def stream(self, text, **_):
        for word in text.split():
            self.begun.append(word)
            if word == "wait":
                assert self.go.acquire(timeout=30)
            if word in ("unreadable", "broken"):
                raise InputError("That is unreadable.") if word == "unreadable" else ModelFault("/secret/model.onnx")
            level = {"silence": 0, "nan": np.nan}.get(word, 0.5)
            noise = np.random.default_rng(0).random(self.sample_rate * (600 if word == "long" else 1), np.float32)
            yield Speech(level * (noise - 0.5), self.sample_rate)


@contextmanager
def scripted(key=None, **limits):
    """Two fake models on one worker, as two models on one card are."""
    from voxkiln.runtime.serve.limits import Limits
    from voxkiln.runtime.serve.models import Model
    from voxkiln.runtime.serve.workers import Worker

    speaker, worker = ScriptedSpeaker(), Worker("accelerator", Limits(**limits).queue)
    with serving([Model(name, speaker, worker, {}) for name in ("one", "two")], Limits(**limits), key) as server:
        try:
            yield server, speaker
        finally:
            speaker.go.release(100)
    worker.close()
