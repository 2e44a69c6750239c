"""Speak a request into an HTTP reply. The status waits for the first audio, so a bad request still gets its 4xx."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import closing
from functools import partial

import anyio
from fastapi import Response
from starlette.types import Receive, Scope, Send

from voxkiln.runtime.serve.errors import ApiError, api_error_for
from voxkiln.runtime.serve.framing import Framing
from voxkiln.runtime.serve.pauses import Piece
from voxkiln.runtime.serve.requests import SpeechRequest
from voxkiln.runtime.serve.sending import Sender, Stalled, patiently


class SpokenReply(Response):
    def __init__(self, request: SpeechRequest, text: str, framing: Framing) -> None:
        request.check_text(text)
        self.status_code, self.background = 200, None
        self._request, self._text, self._framing = request, text, framing
        self._started = False
        self.raw_headers = []
        self.headers["Content-Type"] = framing.media_type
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

        worker = self._request.model.worker
        work = partial(self._request.pieces, self._text, timed=self._framing.needs_timing)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(stop_on_disconnect)
            try:
                with worker.place(), worker.speaking(work) as pieces:
                    await self._speak(pieces, send)
            except Stalled:
                pass
            except Exception as error:
                refusal = api_error_for(error, self._request.params)
                if not self._started:
                    await refusal.reply(scope["path"])(scope, receive, send)
                elif ending := self._framing.failure(refusal):
                    await send({"type": "http.response.body", "body": ending})
            tasks.cancel_scope.cancel()

    async def _speak(self, pieces: AsyncIterator[Piece], send: Send) -> None:
        began, framing, count = time.monotonic(), self._framing, 0
        with closing(Sender(self._request, framing.format, streams=framing.streams)) as sender:
            self.headers["X-Sample-Rate"] = str(sender.rate)
            async for piece in pieces:
                count += 1
                async for part in sender.add(piece):
                    await self._send(framing.part(*part), send)
            size = await sender.finish()
            if not framing.streams:
                if length := framing.length(size):
                    self.headers["Content-Length"] = str(length)
                self.headers["X-TTS-Gen-Ms"] = str(round(1000 * (time.monotonic() - began)))
                self.headers["X-TTS-Audio-S"] = f"{sender.seconds:.3f}"
                self.headers["X-TTS-Pieces"] = str(count)
            for part in sender.rest():
                await self._send(framing.part(*part), send)
        await patiently(send({"type": "http.response.body", "body": framing.end()}), self._request.limits)

    async def _send(self, content: bytes, send: Send) -> None:
        if not self._started:
            self._started = True
            await send({"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers})
        await patiently(send({"type": "http.response.body", "body": content, "more_body": True}), self._request.limits)
