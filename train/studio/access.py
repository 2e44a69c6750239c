"""Who may use the studio: only its own page, at the address with the token."""

import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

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
            await self._app(scope, receive, send)
        elif refusal := self._refusal(scope):
            await ApiError(403, "forbidden", refusal).reply(scope["path"])(scope, receive, send_with_headers)
        else:
            await self._app({**scope, "root_path": f"/{self._token}"}, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> str | None:
        headers = Headers(scope=scope)
        if not secrets.compare_digest(scope["path"][1:].partition("/")[0].encode(), self._token.encode()):
            return "Open the whole address that `voxkiln studio` printed. It is new each time that the studio starts."
        own = f"http://{headers.get('host')}"
        # A link on another page, such as that of a terminal in a browser, may open the studio but do nothing else.
        opens = scope["method"] == "GET" and headers.get("sec-fetch-dest") == "document"
        is_foreign = headers.get("sec-fetch-site", "none") not in ("same-origin", "none") and not opens
        return "Only the studio's own page may ask this." if is_foreign or headers.get("origin", own) != own else None
