"""A Wyoming server, for Home Assistant. The protocol has no key, and no way to give a model's settings."""

import asyncio
import logging
import socket
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import cast

from anyio.lowlevel import checkpoint
from pydantic import BaseModel, ValidationError
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.error import Error
from wyoming.event import Event, Eventable, async_read_event, async_write_event
from wyoming.info import Describe
from wyoming.ping import Ping, Pong
from wyoming.tts import Synthesize, SynthesizeChunk, SynthesizeStart, SynthesizeStop, SynthesizeStopped

from voxkiln.runtime.serve.access import AccessControl
from voxkiln.runtime.serve.bodies import refusal_of
from voxkiln.runtime.serve.encoding import FORMATS
from voxkiln.runtime.serve.errors import ApiError, api_error_for
from voxkiln.runtime.serve.limits import Limits
from voxkiln.runtime.serve.live.conversation import Conversation, Idle, LiveText, first_to_end
from voxkiln.runtime.serve.live.wyoming_voices import AskedVoice, Catalogue
from voxkiln.runtime.serve.models import Model
from voxkiln.runtime.serve.sending import Part, Stalled, patiently

_SAMPLE_BYTES, _CHANNELS = 2, 1


class _Data(BaseModel, strict=True):
    """What an event that asks for speech may hold. The package checks no types."""

    text: str = ""
    voice: AskedVoice | None = None


class WyomingServer:
    def __init__(self, listener: socket.socket, models: Sequence[Model], limits: Limits, access: AccessControl) -> None:
        self._listener, self._limits, self._access = listener, limits, access
        self._catalogue = Catalogue(models, limits)
        self._connections: dict[asyncio.Task[None], _Connection] = {}

    async def start(self) -> None:
        self._server = await asyncio.start_server(self._connected, sock=self._listener, limit=self._limits.body_bytes)

    async def stop(self, seconds: float) -> None:
        """The texts that are being spoken get this long to finish."""
        self._server.close()
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while any(connection.is_speaking for connection in self._connections.values()):
                    await asyncio.sleep(0.05)
        for task in self._connections:
            task.cancel()
        await asyncio.gather(*self._connections, return_exceptions=True)

    def _connected(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connection = _Connection(reader, writer, self._catalogue, self._limits, self._access)
        self._connections[task := asyncio.create_task(connection.run())] = connection
        task.add_done_callback(self._connections.pop)


class _BoundedReader:
    """The package would read as many bytes as an event claims to have."""

    def __init__(self, reader: asyncio.StreamReader, most_bytes: int) -> None:
        self._reader, self._most, self.readline = reader, most_bytes, reader.readline

    async def readexactly(self, count: int) -> bytes:
        if count > self._most:
            raise ApiError(413, "request_too_large", f"The event is over {self._most} bytes. Send less.")
        return await self._reader.readexactly(count)


class _Connection:
    def __init__(
        self,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        catalogue: Catalogue,
        limits: Limits,
        access: AccessControl,
    ) -> None:
        self._reader, self._writer = cast(asyncio.StreamReader, _BoundedReader(reader, limits.body_bytes)), writer
        self._catalogue, self._limits, self._access = catalogue, limits, access
        self._conversation, self._address = Conversation(limits), (writer.get_extra_info("peername") or [""])[0]
        # The texts that came in pieces. Their clients wait for one more event at the end.
        self._streamed: set[LiveText] = set()
        self.is_speaking = False
        # With no buffer to spare, a write ends only when the system has taken it, so closing never waits for a client.
        writer.transport.set_write_buffer_limits(0)

    async def run(self) -> None:
        try:
            with suppress(Stalled, OSError, asyncio.IncompleteReadError):
                try:
                    await first_to_end(self._listen, partial(self._conversation.speak, self._speak))
                except ApiError as refusal:
                    if not isinstance(refusal, Idle):
                        logging.getLogger("uvicorn.access").info("%s - Wyoming %s", self._address, refusal.code)
                    await self._send(Error(str(refusal), refusal.code))
        finally:
            self._writer.transport.abort()

    async def _listen(self) -> None:
        conversation = self._conversation
        while event := await self._next_event():
            if Describe.is_type(event.type):
                await self._send(self._catalogue.info)
            elif Ping.is_type(event.type):
                await self._send(Pong(_data_of(event).text or None))
            elif SynthesizeStart.is_type(event.type):
                self._streamed.add(await self._begin(event))
            elif SynthesizeChunk.is_type(event.type) and conversation.open_text:
                conversation.open_text.add(_data_of(event).text)
            elif SynthesizeStop.is_type(event.type):
                conversation.end()
            # In a stream, this event repeats the whole text for servers that cannot stream.
            elif Synthesize.is_type(event.type) and not conversation.open_text:
                await self._begin(event, is_whole=True)
            # Events that are waiting come without a pause, in which other clients would be served.
            await checkpoint()

    async def _next_event(self) -> Event | None:
        """None once the client has gone, or has sent something that is not JSON."""
        try:
            return await async_read_event(self._reader)
        except (TypeError, KeyError, AttributeError, RecursionError):
            raise ApiError(400, "invalid_json", "That is not a Wyoming event.") from None

    async def _begin(self, event: Event, *, is_whole: bool = False) -> LiveText:
        self._access.count_request(self._address)
        data = _data_of(event)
        text = LiveText(self._catalogue.request_for(data.voice or AskedVoice()), FORMATS["pcm"])
        if is_whole:
            text.add(data.text)
            text.end()
        return await self._conversation.begin(text)

    async def _speak(self, text: LiveText) -> None:
        has_started, self.is_speaking = False, True

        async def send(part: Part, rate: int) -> None:
            nonlocal has_started
            if not has_started:
                has_started = True
                await self._send(AudioStart(rate, _SAMPLE_BYTES, _CHANNELS))
            await self._send(AudioChunk(rate, _SAMPLE_BYTES, _CHANNELS, part[0]))

        try:
            await text.speak(send)
        except (Stalled, ConnectionError):
            raise
        except Exception as error:
            # Clients wait for the events that end the audio, so only closing the connection frees them.
            raise api_error_for(error, text.request.params) from None
        await self._send(AudioStop())
        if text in self._streamed:
            self._streamed.remove(text)
            await self._send(SynthesizeStopped())
        self.is_speaking = False

    async def _send(self, message: Eventable) -> None:
        await patiently(async_write_event(message.event(), self._writer), self._limits)


def _data_of(event: Event) -> _Data:
    try:
        return _Data.model_validate(event.data)
    except ValidationError as error:
        raise refusal_of(error) from None
