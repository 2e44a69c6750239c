"""Who may ask, and how often. HTTP, the WebSocket and Wyoming share one of these."""

import base64
import secrets
from collections.abc import Sequence

from starlette.requests import HTTPConnection

from voxkiln.runtime.serve.errors import ApiError
from voxkiln.runtime.serve.limits import RateLimit

# A browser cannot set a WebSocket's headers, so it offers the key as a subprotocol, in base64url after this prefix.
KEY_PROTOCOL = "bearer."


class AccessControl:
    def __init__(self, key: str | None, per_minute: int | None, origins: Sequence[str] = ()) -> None:
        self._key, self._origins = key, origins
        self._rate = RateLimit(per_minute) if per_minute else None

    def is_authorised(self, connection: HTTPConnection) -> bool:
        if self._key is None:
            return True
        scheme, _, given = connection.headers.get("authorization", "").partition(" ")
        as_protocol = KEY_PROTOCOL + base64.urlsafe_b64encode(self._key.encode()).decode().rstrip("=")
        pairs = [(offered, as_protocol) for offered in connection.scope.get("subprotocols", ())]
        pairs += [(given.strip(), self._key)] if scheme.lower() == "bearer" else []
        return any(secrets.compare_digest(offered.encode(), right.encode()) for offered, right in pairs)

    async def require_key(self, connection: HTTPConnection) -> None:
        if not self.is_authorised(connection):
            refusal = ApiError(401, "invalid_api_key", "Send this server's key as Authorization: Bearer KEY.")
            refusal.headers["WWW-Authenticate"] = "Bearer"
            raise refusal

    def require_origin(self, connection: HTTPConnection) -> None:
        """For a WebSocket. A browser lets any page open one, and leaves it to the server to refuse."""
        origin, host = connection.headers.get("origin"), connection.headers.get("host")
        if origin is not None and origin not in (*self._origins, f"http://{host}", f"https://{host}"):
            message = "Pages of that site may not call this server. Start it with --allow-origin URL."
            raise ApiError(403, "origin_not_allowed", message)

    async def limit_rate(self, connection: HTTPConnection) -> None:
        self.count_request(connection.client.host if connection.client else "")

    def count_request(self, address: str) -> None:
        if self._rate and (wait := self._rate.wait_for(address)):
            raise ApiError(429, "rate_limit_exceeded", "Too many requests. Try again shortly.", retry_after=wait)
