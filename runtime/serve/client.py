"""Ask a running server to speak."""

import http.client
import json
import wave
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from urllib.parse import quote, urlsplit

import numpy as np

from voxkiln.runtime.audio.samples import Audio
from voxkiln.runtime.errors import InputError, first_line
from voxkiln.runtime.serve.names import KEY_VARIABLE, SPEECH_ROUTE, api_key
from voxkiln.runtime.storage import parse_json

_SECONDS_TO_CONNECT = 10
_CONNECTIONS = {"http": http.client.HTTPConnection, "https": http.client.HTTPSConnection}


@dataclass(frozen=True)
class RemoteSpeech:
    pieces: Iterator[Audio]
    sample_rate: int
    stand_in: bool


@contextmanager
def request_speech(url: str, fields: Mapping[str, object]) -> Iterator[RemoteSpeech]:
    """`url` is the server's root, its `/v1` or the route itself."""
    headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {key}"} if (key := api_key()) else {})
    connection, route = _connection(url)
    with closing(connection):
        with _explained(f"No speech came from {url}", "Is `voxkiln serve` running there?"):
            connection.connect()
            # A slow model or a long queue can take minutes.
            connection.sock.settimeout(None)
            connection.request("POST", route, json.dumps({**fields, "response_format": "wav"}), headers)
            reply = connection.getresponse()
            if reply.status != 200:
                raise InputError(f"{url} answered {reply.status}: {_reason(reply)}")
            audio = wave.open(reply, "rb")  # noqa: SIM115 - it holds nothing but the connection
        if (audio.getnchannels(), audio.getsampwidth()) != (1, 2):
            raise InputError(f"{url} answered with audio that is not 16-bit mono. Is `voxkiln serve` running there?")
        yield RemoteSpeech(
            _pieces(audio, url), audio.getframerate(), reply.getheader("X-Voxkiln-Weights") == "stand-in"
        )


def _connection(url: str) -> tuple[http.client.HTTPConnection, str]:
    try:
        parts = urlsplit(url if "://" in url else f"http://{url}")
        connection = _CONNECTIONS[parts.scheme](parts.netloc, timeout=_SECONDS_TO_CONNECT)
        if not parts.hostname or parts.port == 0:
            raise ValueError(url)
    except (KeyError, ValueError, http.client.InvalidURL):
        raise InputError(f"--url {url} is not a server's address. Give one such as http://127.0.0.1:8000.") from None
    root = parts.path.rstrip("/").removesuffix(SPEECH_ROUTE).removesuffix("/v1")
    return connection, quote(root, safe="/%") + SPEECH_ROUTE


def _pieces(audio: wave.Wave_read, url: str) -> Iterator[Audio]:
    with _explained(f"{url} stopped before the end of the speech", "Its log says why."):
        while frames := audio.readframes(audio.getframerate()):
            yield np.frombuffer(frames, np.int16).astype(np.float32) / np.float32(32768)


def _reason(reply: http.client.HTTPResponse) -> str:
    if reply.status == 401:
        return f"the server requires its API key. Set {KEY_VARIABLE}."
    try:
        return str(parse_json(reply.read(1 << 16))["error"]["message"])
    except (ValueError, KeyError, TypeError):
        return f"{reply.reason}. Is `voxkiln serve` running there?"


@contextmanager
def _explained(problem: str, cure: str) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, ValueError, http.client.HTTPException, wave.Error) as error:
        raise InputError(f"{problem} ({first_line(error)}). {cure}") from None
