"""Answer only to known names. A web page can point a name of its own at 127.0.0.1, and then read our replies."""

import ipaddress
from collections.abc import Collection
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from voxkiln.runtime.errors import InputError
from voxkiln.runtime.serve.errors import ApiError


class HostGuard:
    def __init__(self, app: ASGIApp, allowed: Collection[str]) -> None:
        self._app, self._allowed = app, {_name(host) for host in allowed} - {""}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # A request without a Host header is not from a browser, and so is allowed.
        host = Headers(scope=scope).get("host") if scope["type"] in ("http", "websocket") else None
        if host is None or _is_loopback(_name(host)) or _name(host) in self._allowed:
            await self._app(scope, receive, send)
        else:
            message = "This server does not answer to that Host. Behind a proxy, start it with --allow-host NAME."
            await ApiError(403, "host_not_allowed", message).reply(scope["path"])(scope, receive, send)


def origin_of(url: str) -> str:
    """The URL's origin, as a browser writes it in the Origin header."""
    with suppress(ValueError):
        parts = urlsplit(url.lower())
        if parts.scheme and parts.hostname and "*" not in url and "@" not in parts.netloc and parts.port != 0:
            usual = {"http": ":80", "https": ":443"}.get(parts.scheme, "")
            return f"{parts.scheme}://{parts.netloc.removesuffix(usual)}"
    raise InputError(f"--allow-origin {url} is not one site's address. Write it as in https://app.example.com.")


def _name(host: str) -> str:
    with suppress(ValueError):
        return (urlsplit(host if "://" in host else f"//{host}").hostname or "").removesuffix(".")
    return ""


def _is_loopback(name: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(name).is_loopback
    return name.rpartition(".")[2] == "localhost"
