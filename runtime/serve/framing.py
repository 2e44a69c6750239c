"""How a reply carries its audio: bare, in server-sent events, or in Kokoro-FastAPI's captioned JSON."""

import base64
import json
from typing import Any

from voxkiln.runtime.serve.encoding import Format
from voxkiln.runtime.serve.errors import ApiError
from voxkiln.runtime.words import Timing

EVENT_STREAM = "text/event-stream"


def delta_event(audio: bytes, timing: Timing | None) -> dict[str, Any]:
    times = timing.as_json() if timing else {"words": None, "marks": None}
    return {"type": "speech.audio.delta", "audio": base64.b64encode(audio).decode(), **times}


def done_event() -> dict[str, Any]:
    # OpenAI's clients expect the counts of tokens, and none are billed here.
    return {"type": "speech.audio.done", "usage": dict.fromkeys(("input_tokens", "output_tokens", "total_tokens"), 0)}


def error_event(refusal: ApiError) -> dict[str, Any]:
    return {"type": "error", "error": refusal.problem.model_dump()}


class Framing:
    """The audio file and nothing else."""

    needs_timing = False

    def __init__(self, format: Format, *, streams: bool) -> None:
        self.format, self.streams = format, streams

    @property
    def media_type(self) -> str:
        return self.format.media_type

    def length(self, audio_bytes: int) -> int | None:
        """The length of a reply that is not streamed, if the audio's length shows it."""
        return audio_bytes

    def part(self, audio: bytes, timing: Timing | None) -> bytes:
        return audio

    def end(self) -> bytes:
        return b""

    def failure(self, refusal: ApiError) -> bytes | None:
        """The end of a reply that has begun and cannot go on. None leaves it unfinished, which clients report."""
        return None


class Events(Framing):
    needs_timing = True

    @property
    def media_type(self) -> str:
        return EVENT_STREAM

    def length(self, audio_bytes: int) -> None:
        return None

    def part(self, audio: bytes, timing: Timing | None) -> bytes:
        return _server_sent(delta_event(audio, timing))

    def end(self) -> bytes:
        return _server_sent(done_event())

    def failure(self, refusal: ApiError) -> bytes:
        return _server_sent(error_event(refusal))


class Captioned(Framing):
    """Streamed, it is a line of JSON for each part. Whole, it is one object of the same shape."""

    def __init__(self, format: Format, *, streams: bool, timestamps: bool) -> None:
        super().__init__(format, streams=streams)
        self.needs_timing = timestamps
        self._words: list[dict[str, Any]] = []
        self._opening = b'{"audio":"'

    @property
    def media_type(self) -> str:
        return "application/json"

    def length(self, audio_bytes: int) -> None:
        return None

    def part(self, audio: bytes, timing: Timing | None) -> bytes:
        """The parts of a whole reply join into one base64 text, since all but the last are a multiple of 3 bytes."""
        words = timing.words if timing else ()
        self._words += ({"word": word.text, "start_time": word.start, "end_time": word.end} for word in words)
        content = self._opening + base64.b64encode(audio)
        if self.streams:
            return content + self._closing()
        self._opening = b""
        return content

    def end(self) -> bytes:
        return b"" if self.streams else self._closing()

    def _closing(self) -> bytes:
        rest = {"audio_format": self.format.media_type, "timestamps": self._words if self.needs_timing else None}
        self._words = []
        return b'",' + json.dumps(rest).encode()[1:] + b"\n"


def _server_sent(event: dict[str, Any]) -> bytes:
    return f"data: {json.dumps(event)}\n\n".encode()
