"""Speak a request into an HTTP reply. The status waits for the first audio, so a bad request still gets its 4xx."""

import asyncio
import base64
import json
import time
from collections.abc import AsyncIterator
from contextlib import closing
from typing import Any, Literal

import anyio
from anyio.to_thread import run_sync
from fastapi import Response
from starlette.types import Receive, Scope, Send

from voxkiln.runtime.serve.encoding import Encoder, Format
from voxkiln.runtime.serve.errors import ApiError, api_error_for
from voxkiln.runtime.serve.pauses import Piece
from voxkiln.runtime.serve.requests import SpeechRequest

Delivery = Literal["whole", "audio", "sse"]
EVENT_STREAM = "text/event-stream"
# Sending in parts is what lets a slow reader be told from one that has stopped.
_PART_BYTES = 1 << 16


class SpokenReply(Response):
    def __init__(self, request: SpeechRequest, format: Format, delivery: Delivery) -> None:
        self.status_code, self.background = 200, None
        self._request, self._format, self._delivery = request, format, delivery
        self._started = False
        self.raw_headers = []
        self.headers["Content-Type"] = EVENT_STREAM if delivery == "sse" else format.media_type
        self.headers["X-Voxkiln-Weights"] = request.model.speaker.bundle.manifest.weights
        # Otherwise nginx holds a stream back.
        self.headers["X-Accel-Buffering"] = "no"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await self._answer(scope, receive, send)
        except asyncio.CancelledError:
            # The server is stopping, and its time to finish is over.
            if not self._started:
                refusal = ApiError(503, "overloaded", "The server is stopping. Try again shortly.", retry_after=1)
                await refusal.reply(scope["path"])(scope, receive, send)

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def stop_on_disconnect() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass
            tasks.cancel_scope.cancel()

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(stop_on_disconnect)
            try:
                with self._request.model.worker.speaking(self._request.pieces) as pieces:
                    await self._speak(pieces, send)
            except _Stalled:
                pass
            except Exception as error:
                refusal = api_error_for(error, self._request.params)
                # Once audio has been sent, an unfinished reply is the only way to tell the client of the failure.
                if not self._started:
                    await refusal.reply(scope["path"])(scope, receive, send)
                elif self._delivery == "sse":
                    await send(_last(_event("error", error=refusal.problem.model_dump())))
            tasks.cancel_scope.cancel()

    async def _speak(self, pieces: AsyncIterator[Piece], send: Send) -> None:
        began, rate = time.monotonic(), self._request.model.speaker.sample_rate
        count = length = 0
        with closing(Encoder(self._format, rate, streaming=self._delivery != "whole")) as encoder:
            self.headers["X-Sample-Rate"] = str(encoder.rate)
            async for piece in pieces:
                count += 1
                for samples in piece.samples():
                    length += len(samples)
                    # In another thread, while the worker goes on to the next sentence.
                    await self._send(await run_sync(encoder.add, samples), send)
            size = await run_sync(encoder.finish)
            if self._delivery == "whole":
                self.headers["Content-Length"] = str(size)
                self.headers["X-TTS-Gen-Ms"] = str(round(1000 * (time.monotonic() - began)))
                self.headers["X-TTS-Audio-S"] = f"{length / rate:.3f}"
                self.headers["X-TTS-Pieces"] = str(count)
            while rest := encoder.read(_PART_BYTES):
                await self._send(rest, send)
        # OpenAI's clients expect the counts of tokens, and none are billed here.
        usage = dict.fromkeys(("input_tokens", "output_tokens", "total_tokens"), 0)
        await send(_last(_event("speech.audio.done", usage=usage) if self._delivery == "sse" else b""))

    async def _send(self, audio: bytes, send: Send) -> None:
        if audio and not self._started:
            self._started = True
            await send({"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers})
        for start in range(0, len(audio), _PART_BYTES):
            part = audio[start : start + _PART_BYTES]
            if self._delivery == "sse":
                part = _event("speech.audio.delta", audio=base64.b64encode(part).decode())
            with anyio.move_on_after(self._request.limits.stall_seconds) as patience:
                await send({"type": "http.response.body", "body": part, "more_body": True})
            if patience.cancelled_caught:
                raise _Stalled


class _Stalled(Exception):
    """The client is connected but takes no audio."""


def _event(kind: str, **content: object) -> bytes:
    return f"data: {json.dumps({'type': kind, **content})}\n\n".encode()


def _last(body: bytes) -> dict[str, Any]:
    return {"type": "http.response.body", "body": body}
