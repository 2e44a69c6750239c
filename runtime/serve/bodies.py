"""The JSON that clients send."""

import codecs
from typing import Annotated, Any, Literal, TypeVar

import anyio
from fastapi import Request
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, WithJsonSchema
from starlette.requests import ClientDisconnect

from voxkiln.runtime.audio.writing import HIGHEST_RATE, LOWEST_RATE
from voxkiln.runtime.serve.errors import ApiError
from voxkiln.runtime.serve.limits import Limits

# The Vulkan Bridge's request fields, each with the engine setting that it maps to.
BRIDGE_FIELDS = {
    "ref_text": "ref_text",
    "instruct": "instruct",
    "num_step": "steps",
    "guidance_scale": "guidance",
    "t_shift": "t_shift",
    "denoise": "denoise",
}
_LONGEST_NAME = 255

Name = Annotated[str, Field(max_length=_LONGEST_NAME)]
_NAME = {"type": "string", "maxLength": _LONGEST_NAME}
Voice = Annotated[
    Name | None,
    BeforeValidator(lambda value: value.get("id", value) if isinstance(value, dict) else value),
    WithJsonSchema({"anyOf": [_NAME, {"type": "object", "properties": {"id": _NAME}, "required": ["id"]}]}),
]


class Body(BaseModel):
    # Clients written for other servers send extra fields, which must not be refused.
    model_config = ConfigDict(extra="allow", strict=True, allow_inf_nan=False)

    model: Name | None = Field(None, description="A listed model. OpenAI's names mean the default.")
    voice: Voice = Field(None, description="A listed voice. OpenAI's names mean the default.")
    lang: Name | None = Field(None, description="A language code.")


class SpeechOptions(Body):
    speed: float | None = Field(None, description="0.25 to 4. Some models have a narrower range.")
    response_format: Literal["mp3", "opus", "aac", "flac", "wav", "pcm", "mulaw", "alaw"] | None = Field(
        None, description="The default is mp3."
    )
    sample_rate: int | None = Field(None, ge=LOWEST_RATE, le=HIGHEST_RATE, description="In Hz.")
    loudness: float | Literal["model"] | None = Field(None, description="In LUFS, from -40 to -10. The default is -19.")
    language: Name | None = Field(None, description="The same as lang.")
    seed: int | None = Field(None, ge=0, lt=2**32)
    settings: dict[Name, Any] | None = Field(None, description="Model settings: see /v1/audio/features.")
    ref_text: str | None = None
    instruct: str | None = None
    num_step: int | None = None
    guidance_scale: float | None = None
    t_shift: float | None = None
    denoise: bool | None = None


class SpeechBody(SpeechOptions):
    input: str = Field(examples=["The kiln is warm."])
    stream_format: Literal["audio", "sse"] | None = None
    stream: bool | None = Field(None, description="False gives a whole file. True by default, except for flac.")


class CaptionedBody(SpeechOptions):
    input: str = Field(examples=["The kiln is warm."])
    stream: bool = Field(True, description="True gives a line of JSON for each part, and false gives one object.")
    return_timestamps: bool = True


class TtsBotBody(Body):
    text: str = Field("", examples=["The kiln is warm."])


BodyT = TypeVar("BodyT", bound=BaseModel)


def described(kind: type[Body]) -> dict[str, Any]:
    """The OpenAPI description of the request body, for a route that calls `read_body`."""
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": kind.model_json_schema()}}}}


async def read_body(request: Request, kind: type[BodyT], limits: Limits) -> BodyT:
    """FastAPI's own reading has no limit on size or time, and refuses the content type that `curl -d` sends."""
    # Any page on the web can make a browser post here, unless the type is JSON.
    if "origin" in request.headers and not request.headers.get("content-type", "").startswith("application/json"):
        raise ApiError(415, "unsupported_media_type", "A web page has to send Content-Type: application/json.")
    content = bytearray()
    try:
        with anyio.fail_after(limits.body_seconds):
            async for chunk in request.stream():
                content += chunk
                if len(content) > limits.body_bytes:
                    raise ApiError(413, "request_too_large", f"The body is over {limits.body_bytes} bytes. Send less.")
    except TimeoutError:
        message = f"The body was not complete after {limits.body_seconds:g} s. Check its Content-Length."
        refusal = ApiError(408, "request_timeout", message)
        refusal.headers["Connection"] = "close"
        raise refusal from None
    except ClientDisconnect:
        raise ApiError(400, "invalid_json", "The body was cut short.") from None
    return parsed(content.removeprefix(codecs.BOM_UTF8), kind)


def parsed(content: str | bytes | bytearray, kind: type[BodyT]) -> BodyT:
    try:
        return kind.model_validate_json(content)
    except ValidationError as error:
        raise refusal_of(error) from None


def refusal_of(error: ValidationError) -> ApiError:
    fault = error.errors()[0]
    if not fault["loc"]:
        return ApiError(400, "invalid_json", f"The body must be a JSON object in UTF-8. {fault['msg']}.")
    return ApiError.of_field(str(fault["loc"][0]), f"{fault['msg']}.", "invalid_value")
