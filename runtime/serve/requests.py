"""Turn a request's body into a call of one model, refusing what can be refused without waiting in its queue."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import ValidationError

from voxkiln.runtime.audio.samples import fault_in
from voxkiln.runtime.errors import InputError, ModelFault, unknown
from voxkiln.runtime.serve.bodies import BRIDGE_FIELDS, SpeechBody, TtsBotBody
from voxkiln.runtime.serve.errors import ApiError
from voxkiln.runtime.serve.limits import Limits
from voxkiln.runtime.serve.models import Model, choose
from voxkiln.runtime.serve.pauses import Piece

_TTSBOT_LANGUAGES = {"kr": "ko", "jp": "ja"}
# TTSBot sends raw chat messages. Each model gets whichever of these settings it supports.
_TTSBOT_SETTINGS = {"chat": True, "unknown_characters": "skip"}


@dataclass(frozen=True)
class SpeechRequest:
    model: Model
    text: str
    # The keyword arguments of `Speaker.stream`.
    arguments: dict[str, Any]
    # For each field that an engine can blame, its name in the request.
    params: dict[str, str]
    limits: Limits

    def __post_init__(self) -> None:
        param, most = self.params["input"], self.limits.characters
        if not self.text.strip():
            raise ApiError.of_field(param, "The text is empty. Give something to say.", "invalid_input")
        if len(self.text) > most:
            message = f"The text has {len(self.text)} characters, and {most} are allowed. Split it."
            raise ApiError.of_field(param, message, "string_too_long")

    def pieces(self) -> Iterator[Piece]:
        """The speech, from its first piece with sound in it. A reply is never silence."""
        seconds, heard = 0.0, False
        for speech in self.model.speaker.stream(self.text, **self.arguments):
            if not np.isfinite(speech.samples).all():
                raise ModelFault(f"{self.model.name} gave samples that are not finite.")
            if (seconds := seconds + speech.seconds) > self.limits.audio_seconds:
                message = f"The speech lasts over {self.limits.audio_seconds:.0f} s. Split the text."
                raise ApiError.of_field(self.params["input"], message, "string_too_long")
            if heard := heard or not fault_in(speech.samples):
                yield Piece.of(speech.samples)
        if not heard:
            raise InputError("The model gives only silence for this text. Give some words.")


def speech_request(body: SpeechBody, models: Sequence[Model], limits: Limits) -> SpeechRequest:
    model = choose(models, body.model, body.voice)
    if body.language and body.lang and body.language != body.lang:
        raise ApiError.of_field("lang", "It differs from language. Give one of the two.")
    speed, (slowest, fastest) = 1.0 if body.speed is None else body.speed, model.speaker.speeds
    if not slowest <= speed <= fastest:
        raise ApiError.of_field("speed", f"{speed} is out of range for {model.name}. Use {slowest} to {fastest}.")
    settings, params = _settings(body, model)
    params |= {"input": "input", "voice": "voice", "language": "lang" if body.lang else "language"}
    language = body.language or body.lang
    arguments = {"voice": model.voice(body.voice, language), "language": language, "speed": speed}
    return SpeechRequest(model, body.input, {**arguments, "seed": body.seed, **settings}, params, limits)


def ttsbot_request(body: TtsBotBody, models: Sequence[Model], limits: Limits) -> SpeechRequest:
    model, language = choose(models, body.model, body.voice), (body.lang or "").lower()
    settings = {name: value for name, value in _TTSBOT_SETTINGS.items() if name in model.settings}
    language = _TTSBOT_LANGUAGES.get(language, language)
    arguments = {"voice": model.voice(body.voice, language), "language": language, **settings}
    return SpeechRequest(model, body.text, arguments, {"input": "text", "voice": "voice", "language": "lang"}, limits)


def _settings(body: SpeechBody, model: Model) -> tuple[dict[str, Any], dict[str, str]]:
    """The engine's settings, and the field that each came from."""
    settings = dict(body.settings or {})
    params = {name: f"settings.{name}" for name in settings}
    for param, name in BRIDGE_FIELDS.items():
        # The Bridge's clients send an empty text for what they leave out.
        if (value := getattr(body, param)) not in (None, ""):
            settings[name], params[name] = value, param
    for name in settings:
        if name not in model.settings:
            raise ApiError.of_field(params[name], str(unknown(f"{model.name} setting", name, model.settings)))
    try:
        model.speaker.reader.settings_type.model_validate(settings)
    except ValidationError as error:
        fault = error.errors()[0]
        raise ApiError.of_field(
            params[str(fault["loc"][0])] if fault["loc"] else "settings", f"{fault['msg']}."
        ) from None
    return settings, params
