"""The web application: who may ask, and the routes that speak."""

from collections.abc import Collection, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

from fastapi import Depends, FastAPI, Request, Response, WebSocket
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import FileResponse, RedirectResponse
from fastapi.security import HTTPBearer
from starlette.exceptions import HTTPException

from voxkiln.runtime.errors import InputError
from voxkiln.runtime.serve.access import AccessControl
from voxkiln.runtime.serve.bodies import CaptionedBody, SpeechBody, TtsBotBody, described, read_body
from voxkiln.runtime.serve.encoding import FORMATS
from voxkiln.runtime.serve.errors import TTSBOT_ROUTE, ApiError, OpenAiError, TtsBotError
from voxkiln.runtime.serve.framing import EVENT_STREAM, Captioned, Events, Framing
from voxkiln.runtime.serve.hosts import HostGuard
from voxkiln.runtime.serve.limits import Limits
from voxkiln.runtime.serve.listings import client_lists, detail_routes, health_details
from voxkiln.runtime.serve.live.websocket import SpeechSocket
from voxkiln.runtime.serve.models import Model
from voxkiln.runtime.serve.names import CAPTIONED_ROUTE, SOCKET_ROUTE, SPEECH_ROUTE
from voxkiln.runtime.serve.replies import SpokenReply
from voxkiln.runtime.serve.requests import format_of, speech_request, ttsbot_request

_PAGE_POLICY = "default-src 'self'; style-src 'unsafe-inline'; media-src blob:; img-src data:"


def create_app(
    models: Sequence[Model],
    limits: Limits,
    key: str | None = None,
    hosts: Collection[str] | None = (),
    *,
    origins: Sequence[str] = (),
    public_lists: bool = False,
) -> FastAPI:
    """`hosts` are the Host names allowed besides loopback, or None for any. `origins` are allowed by CORS."""
    # FastAPI's own pages of documentation load their scripts from the internet.
    app = FastAPI(title="voxkiln", version=metadata.version("voxkiln"), docs_url=None, redoc_url=None)
    app.state.limits = limits
    if origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=origins,
            allow_methods=("GET", "POST"),
            # OpenAI's client for browsers sends a dozen headers of its own.
            allow_headers=("*",),
            expose_headers=("*",),
            allow_private_network=True,
        )
    if hosts is not None:
        app.add_middleware(HostGuard, hosts)
    access = app.state.access = AccessControl(key, limits.requests_per_minute, origins)
    # HTTPBearer only puts the key in the schema.
    keyed = [Depends(access.require_key), *([Depends(HTTPBearer(auto_error=False))] if key else [])]
    speaking: dict[str, Any] = {"dependencies": [*keyed, Depends(access.limit_rate)], "response_class": Response}
    media_types = [*(format.media_type for format in FORMATS.values()), EVENT_STREAM]

    @app.post(
        SPEECH_ROUTE, openapi_extra=described(SpeechBody), responses=_replies(OpenAiError, media_types), **speaking
    )
    async def create_speech(request: Request) -> Response:
        body = await read_body(request, SpeechBody, limits)
        asked = speech_request(body, models, limits)
        return SpokenReply(asked.live() if _is_live(body) else asked, body.input, _framing(body))

    @app.websocket(SOCKET_ROUTE)
    async def speak_text_in_pieces(socket: WebSocket) -> None:
        await SpeechSocket(socket, models, limits, access).run()

    @app.post(
        CAPTIONED_ROUTE,
        openapi_extra=described(CaptionedBody),
        responses=_replies(OpenAiError, ["application/json"]),
        **speaking,
    )
    async def create_captioned_speech(request: Request) -> Response:
        """Kokoro-FastAPI's route for speech with the times of its words."""
        body = await read_body(request, CaptionedBody, limits)
        asked = speech_request(body, models, limits)
        try:
            if body.return_timestamps:
                asked.model.speaker.require_word_times("return_timestamps")
        except InputError as error:
            raise ApiError.of_field("model", str(error)) from None
        framing = Captioned(format_of(body, "mp3"), streams=body.stream, timestamps=body.return_timestamps)
        return SpokenReply(asked.live() if body.stream else asked, body.input, framing)

    @app.post(
        TTSBOT_ROUTE, openapi_extra=described(TtsBotBody), responses=_replies(TtsBotError, ["audio/wav"]), **speaking
    )
    async def speak_for_ttsbot(request: Request) -> Response:
        body = await read_body(request, TtsBotBody, limits)
        return SpokenReply(ttsbot_request(body, models, limits), body.text, Framing(FORMATS["wav"], streams=False))

    for routes, is_open in ((client_lists(models), public_lists), (detail_routes(models, limits), False)):
        app.include_router(routes, dependencies=[] if is_open else keyed, responses={"4XX": {"model": OpenAiError}})

    @app.get("/health")
    async def health(request: Request) -> dict[str, Any]:
        """This route needs no key, but without the key it reports only `ok`."""
        return {"ok": True} | (health_details(models) if access.is_authorised(request) else {})

    @app.get("/", include_in_schema=False)
    async def root() -> Response:
        return RedirectResponse("webui")

    @app.get("/webui", include_in_schema=False)
    async def page() -> Response:
        return FileResponse(Path(__file__).with_name("webui.html"), headers={"Content-Security-Policy": _PAGE_POLICY})

    @app.get("/webui.js", include_in_schema=False)
    async def script() -> Response:
        return FileResponse(Path(__file__).with_name("webui.js"), media_type="text/javascript")

    @app.get("/transcript.js", include_in_schema=False)
    async def transcript_script() -> Response:
        return FileResponse(Path(__file__).with_name("transcript.js"), media_type="text/javascript")

    @app.exception_handler(ApiError)
    async def refuse(request: Request, refusal: ApiError) -> Response:
        return refusal.reply(request.scope["path"])

    @app.exception_handler(HTTPException)
    async def refuse_route(request: Request, error: HTTPException) -> Response:
        code = error.detail.lower().replace(" ", "_")
        refusal = ApiError(error.status_code, code, f"{error.detail}. /openapi.json lists the routes.")
        refusal.headers |= error.headers or {}
        return refusal.reply(request.scope["path"])

    return app


def _framing(body: SpeechBody) -> Framing:
    if body.stream_format == "sse":
        return Events(format_of(body, "mp3"), streams=body.stream is not False)
    # Many decoders, libsndfile among them, cannot read a FLAC file whose header lacks the length.
    streams = body.stream_format is not None or body.response_format != "flac" if body.stream is None else body.stream
    return Framing(format_of(body, "mp3"), streams=streams)


def _is_live(body: SpeechBody) -> bool:
    """A plain request is streamed too, but most such clients save a file. Samples without a header are for playing."""
    is_raw = format_of(body, "mp3").usual_rate is not None
    return body.stream_format is not None or is_raw if body.stream is None else body.stream


def _replies(error: type, media_types: list[str]) -> dict[int | str, dict[str, Any]]:
    audio = {"description": "The speech", "content": {media_type: {} for media_type in media_types}}
    return {200: audio, "4XX": {"model": error}, "5XX": {"model": error}}
