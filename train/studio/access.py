"""Who may use the studio: only its own page, at the address with the token."""

import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from voxkiln.runtime.serve.access import AccessControl
from voxkiln.runtime.serve.errors import ApiError

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; media-src 'self' blob:; img-src data:; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class TokenGuard:
    """The token is the first part of every path. A cookie would also be sent to the other ports of this machine."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in HEADERS.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        try:
            self._require_own_page(HTTPConnection(scope))
        except ApiError as refusal:
            return await refusal.reply(scope["path"])(scope, receive, send_with_headers)
        return await self._app({**scope, "root_path": f"/{self._token}"}, receive, send_with_headers)

    def _require_own_page(self, request: HTTPConnection) -> None:
        if not secrets.compare_digest(request.scope["path"][1:].partition("/")[0].encode(), self._token.encode()):
            cure = "Open the whole address that `voxkiln studio` printed. It is new each time that the studio starts."
            raise ApiError(403, "invalid_token", cure)
        AccessControl(None, None).require_origin(request)
        # A player or a frame on another page sends no Origin. A link there may open the studio, and nothing else.
        opens = request.scope.get("method") == "GET" and request.headers.get("sec-fetch-dest") == "document"
        if request.headers.get("sec-fetch-site", "none") not in ("same-origin", "none") and not opens:
            raise ApiError(403, "origin_not_allowed", "Only the studio's own page may ask this.")
