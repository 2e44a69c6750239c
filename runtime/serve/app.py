"""The web application: who may ask, and the routes that speak."""

import secrets
from collections.abc import Collection, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

from fastapi import Depends, FastAPI, Request, Response
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import FileResponse, RedirectResponse
from fastapi.security import HTTPBearer
from starlette.exceptions import HTTPException

from voxkiln.runtime.serve.bodies import SpeechBody, TtsBotBody, described, read_body
from voxkiln.runtime.serve.encoding import FORMATS
from voxkiln.runtime.serve.errors import TTSBOT_ROUTE, ApiError, OpenAiError, TtsBotError
from voxkiln.runtime.serve.hosts import HostGuard
from voxkiln.runtime.serve.limits import Limits, RateLimit
from voxkiln.runtime.serve.listings import client_lists, detail_routes, health_details
from voxkiln.runtime.serve.models import Model
from voxkiln.runtime.serve.names import SPEECH_ROUTE
from voxkiln.runtime.serve.replies import EVENT_STREAM, Delivery, SpokenReply
from voxkiln.runtime.serve.requests import speech_request, ttsbot_request

_PAGE_POLICY = "default-src 'self'; style-src 'unsafe-inline'; media-src blob:; img-src data:"


class _AccessControl:
    def __init__(self, key: str | None, per_minute: int | None) -> None:
        self._key = key
        self._rate = RateLimit(per_minute) if per_minute else None

    def is_authorised(self, request: Request) -> bool:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if self._key is None:
            return True
        return scheme.lower() == "bearer" and secrets.compare_digest(given.strip().encode(), self._key.encode())

    async def require_key(self, request: Request) -> None:
        if not self.is_authorised(request):
            refusal = ApiError(401, "invalid_api_key", "Send this server's key as Authorization: Bearer KEY.")
            refusal.headers["WWW-Authenticate"] = "Bearer"
            raise refusal

    async def limit_rate(self, request: Request) -> None:
        if self._rate and (wait := self._rate.wait_for(request.client.host if request.client else "")):
            raise ApiError(429, "rate_limit_exceeded", "Too many requests. Try again shortly.", retry_after=wait)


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
    access = _AccessControl(key, limits.requests_per_minute)
    # HTTPBearer only puts the key in the schema.
    keyed = [Depends(access.require_key), *([Depends(HTTPBearer(auto_error=False))] if key else [])]
    speaking: dict[str, Any] = {"dependencies": [*keyed, Depends(access.limit_rate)], "response_class": Response}
    media_types = [*(format.media_type for format in FORMATS.values()), EVENT_STREAM]

    @app.post(
        SPEECH_ROUTE, openapi_extra=described(SpeechBody), responses=_replies(OpenAiError, media_types), **speaking
    )
    async def create_speech(request: Request) -> Response:
        body = await read_body(request, SpeechBody, limits)
        return SpokenReply(
            speech_request(body, models, limits), FORMATS[body.response_format or "mp3"], _delivery(body)
        )

    @app.post(
        TTSBOT_ROUTE, openapi_extra=described(TtsBotBody), responses=_replies(TtsBotError, ["audio/wav"]), **speaking
    )
    async def speak_for_ttsbot(request: Request) -> Response:
        body = await read_body(request, TtsBotBody, limits)
        return SpokenReply(ttsbot_request(body, models, limits), FORMATS["wav"], "whole")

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


def _delivery(body: SpeechBody) -> Delivery:
    # Many decoders, libsndfile among them, cannot read a FLAC file whose header lacks the length.
    streams = body.stream_format is not None or body.response_format != "flac" if body.stream is None else body.stream
    return "sse" if body.stream_format == "sse" else "audio" if streams else "whole"


def _replies(error: type, media_types: list[str]) -> dict[int | str, dict[str, Any]]:
    audio = {"description": "The speech", "content": {media_type: {} for media_type in media_types}}
    return {200: audio, "4XX": {"model": error}, "5XX": {"model": error}}
