"""The WebSocket route: JSON messages of text in, and the same events as `sse` out."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Literal

from anyio.lowlevel import checkpoint
from pydantic import BaseModel, ConfigDict
from starlette.websockets import WebSocket, WebSocketDisconnect

from voxkiln.runtime.serve.access import AccessControl
from voxkiln.runtime.serve.bodies import SpeechOptions, parsed
from voxkiln.runtime.serve.errors import ApiError, api_error_for
from voxkiln.runtime.serve.framing import delta_event, done_event, error_event
from voxkiln.runtime.serve.limits import Limits
from voxkiln.runtime.serve.live.conversation import Conversation, Idle, LiveText, first_to_end
from voxkiln.runtime.serve.models import Model
from voxkiln.runtime.serve.requests import format_of, speech_request
from voxkiln.runtime.serve.sending import Stalled, patiently

# A browser that offers the key as a subprotocol has to be answered with one, so it offers this one too.
PROTOCOL = "voxkiln"
_POLICY_VIOLATION = 1008


class _Message(BaseModel):
    model_config = ConfigDict(strict=True)

    type: Literal["start", "text", "flush", "cancel"]
    text: str = ""


class SpeechSocket:
    def __init__(self, socket: WebSocket, models: Sequence[Model], limits: Limits, access: AccessControl) -> None:
        self._socket, self._models, self._limits, self._access = socket, models, limits, access
        self._conversation, self._options = Conversation(limits), SpeechOptions()

    async def run(self) -> None:
        socket = self._socket
        try:
            self._access.require_origin(socket)
            await self._access.require_key(socket)
        except ApiError as refusal:
            await socket.send_denial_response(refusal.reply(socket.scope["path"]))
            return
        with suppress(Stalled, WebSocketDisconnect):
            await socket.accept(PROTOCOL if PROTOCOL in socket.scope["subprotocols"] else None)
            cancelled = partial(self._send, {"type": "speech.cancelled"})
            try:
                await first_to_end(self._listen, partial(self._conversation.speak, self._speak, cancelled))
            except ApiError as refusal:
                await self._send(error_event(refusal))
                await patiently(socket.close(_POLICY_VIOLATION, refusal.code), self._limits)

    async def _listen(self) -> None:
        conversation = self._conversation
        while (received := await self._socket.receive())["type"] == "websocket.receive":
            content = received.get("text") or received.get("bytes") or ""
            message = parsed(content, _Message)
            if message.type == "start":
                conversation.end()
                self._options = parsed(content, SpeechOptions)
                # So that a wrong option is refused now, and not with the first text.
                self._new_text()
            elif message.type == "cancel":
                await conversation.cancel()
            elif message.text or message.type == "flush":
                if not (text := conversation.open_text):
                    await self._access.limit_rate(self._socket)
                    text = await conversation.begin(self._new_text())
                text.add(message.text)
                if message.type == "flush":
                    conversation.end()
            # Messages that are waiting come without a pause, in which other clients would be served.
            await checkpoint()

    def _new_text(self) -> LiveText:
        request = speech_request(self._options, self._models, self._limits)
        request.params["input"] = "text"
        return LiveText(request, format_of(self._options, "pcm"), timed=True)

    async def _speak(self, text: LiveText) -> None:
        try:
            # An assistant flushes after every turn, also one in which it said nothing.
            if not text.is_empty:
                await text.speak(lambda part, _: self._socket.send_json(delta_event(*part)))
        except (Idle, Stalled, WebSocketDisconnect):
            raise
        except Exception as error:
            # Only this text has failed, so the connection stays open for the next.
            await self._send(error_event(api_error_for(error, text.request.params)))
        else:
            await self._send(done_event())

    async def _send(self, event: dict[str, Any]) -> None:
        await patiently(self._socket.send_json(event), self._limits)
