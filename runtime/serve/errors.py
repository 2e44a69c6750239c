"""The server's errors, in the JSON form that each route's clients expect."""

import logging
import math

from fastapi.responses import JSONResponse
from pydantic import BaseModel

from voxkiln.runtime.errors import InputError, ModelFault

TTSBOT_ROUTE = "/tts"
_TYPES = {401: "authentication_error", 429: "rate_limit_error", 500: "server_error", 503: "server_error"}
# TTSBot's status and code for each of ours. It takes a 422 as "ask another provider", and a 5xx as "broken".
_TTSBOT = {
    "invalid_api_key": (401, "unauthorized"),
    "invalid_input": (400, "empty_text"),
    "invalid_language": (422, "unsupported_language"),
    "invalid_voice": (400, "unknown_voice"),
    "request_too_large": (413, "too_large"),
    "string_too_long": (413, "too_large"),
}


class Problem(BaseModel):
    message: str
    type: str
    param: str | None
    code: str


class OpenAiError(BaseModel):
    error: Problem


class TtsBotError(BaseModel):
    error: str
    detail: str


class ApiError(Exception):
    def __init__(self, status: int, code: str, message: str, param: str | None = None, retry_after: float = 0) -> None:
        super().__init__(message)
        self.status, self.code, self.param = status, code, param
        self.headers = {"Retry-After": str(math.ceil(retry_after))} if retry_after else {}

    @classmethod
    def of_field(cls, param: str, message: str, code: str | None = None) -> "ApiError":
        return cls(400, code or f"invalid_{param.partition('.')[0]}", f"{param}: {message}", param)

    @property
    def problem(self) -> Problem:
        kind = _TYPES.get(self.status, "invalid_request_error")
        return Problem(message=str(self), type=kind, param=self.param, code=self.code)

    def reply(self, route: str) -> JSONResponse:
        if route != TTSBOT_ROUTE:
            return JSONResponse(OpenAiError(error=self.problem).model_dump(), self.status, self.headers)
        status, code = _TTSBOT.get(self.code, (self.status, "bad_request" if self.status == 400 else self.code))
        return JSONResponse(TtsBotError(error=code, detail=str(self)).model_dump(), status, self.headers)


def api_error_for(error: Exception, params: dict[str, str]) -> ApiError:
    """`params` maps each field that an engine can blame to its name in the request. Other errors blame the text."""
    if isinstance(error, ApiError):
        return error
    if isinstance(error, InputError) and not isinstance(error, ModelFault):
        field = error.field if error.field in params else "input"
        return ApiError.of_field(params[field], error.for_a_client, f"invalid_{field}")
    # The cause may reveal the server's paths, so it goes only to the log.
    logging.getLogger("uvicorn.error").error("Synthesis failed", exc_info=error)
    return ApiError(500, "synthesis_failed", "The model failed. The server's log says why.")
