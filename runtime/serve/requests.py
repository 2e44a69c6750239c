"""Turn a request's body into a call of one model, refusing what can be refused without waiting in its queue."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from pydantic import ValidationError

from voxkiln.runtime.audio.samples import fault_in
from voxkiln.runtime.audio.speech import Speech
from voxkiln.runtime.errors import InputError, ModelFault, unknown
from voxkiln.runtime.serve.bodies import BRIDGE_FIELDS, SpeechOptions, TtsBotBody
from voxkiln.runtime.serve.encoding import FORMATS, Format
from voxkiln.runtime.serve.errors import ApiError
from voxkiln.runtime.serve.limits import Limits
from voxkiln.runtime.serve.models import Model, choose
from voxkiln.runtime.serve.pauses import Piece
from voxkiln.runtime.speaking.stream import STREAMED, SpeechStream

_TTSBOT_LANGUAGES = {"kr": "ko", "jp": "ja"}
# TTSBot sends raw chat messages. Each model gets whichever of these settings it supports.
_TTSBOT_SETTINGS = {"chat": True, "unknown_characters": "skip"}


@dataclass(frozen=True)
class SpeechRequest:
    """All that was asked for but the text, which may be still to come."""

    model: Model
    # The keyword arguments of `Speaker.new_stream`.
    arguments: dict[str, Any]
    # For each field that an engine can blame, its name in the request.
    params: dict[str, str]
    limits: Limits
    # None leaves the rate to the format.
    sample_rate: int | None = None

    def check_text(self, text: str) -> None:
        if not text.strip():
            raise ApiError.of_field(self.params["input"], "The text is empty. Give something to say.", "invalid_input")
        self.check_length(len(text))

    def check_length(self, characters: int) -> None:
        if characters > self.limits.characters:
            message = f"The text has {characters} characters, and {self.limits.characters} are allowed. Split it."
            raise ApiError.of_field(self.params["input"], message, "string_too_long")

    def live(self) -> Self:
        """The request of a client that plays the speech as it arrives."""
        return replace(self, arguments=STREAMED | self.arguments)

    def new_stream(self) -> SpeechStream:
        return self.model.speaker.new_stream(**self.arguments)

    def pieces(self, text: str, *, timed: bool) -> Iterator[Piece]:
        guard, stream = SpeechGuard(self, timed=timed), self.new_stream()
        yield from guard.pieces(stream.speech(stream.utterances(text)))
        guard.require_sound()


class SpeechGuard:
    """Keeps one text's speech within the limits, and holds it back until it has sound. A reply is never silence."""

    def __init__(self, request: SpeechRequest, *, timed: bool) -> None:
        self._request, self._timed = request, timed
        self._seconds, self._has_sound = 0.0, False
        self._held: list[Piece] = []

    def pieces(self, stream: Iterable[Speech]) -> Iterator[Piece]:
        """Words are timed here, on the worker's thread, since that uses the model's front end."""
        request = self._request
        for speech in stream:
            if not np.isfinite(speech.samples).all():
                raise ModelFault(f"{request.model.name} gave samples that are not finite.")
            self._seconds += speech.seconds
            if self._seconds > request.limits.audio_seconds:
                message = f"The speech lasts over {request.limits.audio_seconds:.0f} s. Split the text."
                raise ApiError.of_field(request.params["input"], message, "string_too_long")
            self._held.append(Piece.of(speech.samples, speech.timing if self._timed else None))
            self._has_sound = self._has_sound or not fault_in(speech.samples)
            while self._has_sound and self._held:
                yield self._held.pop(0)

    def require_sound(self) -> None:
        if not self._has_sound:
            raise InputError("The model gives only silence for this text. Give some words.")


def format_of(options: SpeechOptions, default: str) -> Format:
    format = FORMATS[name := options.response_format or default]
    if options.sample_rate and format.rates and options.sample_rate not in format.rates:
        rates = ", ".join(map(str, format.rates))
        raise ApiError.of_field("sample_rate", f"{name} has no rate of {options.sample_rate}. Use one of {rates}.")
    return format


def speech_request(body: SpeechOptions, models: Sequence[Model], limits: Limits) -> SpeechRequest:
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
    return SpeechRequest(model, {**arguments, "seed": body.seed, **settings}, params, limits, body.sample_rate)


def ttsbot_request(body: TtsBotBody, models: Sequence[Model], limits: Limits) -> SpeechRequest:
    model, language = choose(models, body.model, body.voice), (body.lang or "").lower()
    settings = {name: value for name, value in _TTSBOT_SETTINGS.items() if name in model.settings}
    language = _TTSBOT_LANGUAGES.get(language, language)
    arguments = {"voice": model.voice(body.voice, language), "language": language, **settings}
    return SpeechRequest(model, arguments, {"input": "text", "voice": "voice", "language": "lang"}, limits)


def _settings(body: SpeechOptions, model: Model) -> tuple[dict[str, Any], dict[str, str]]:
    """The engine's settings, and the field that each came from."""
    settings = dict(body.settings or {})
    params = {name: f"settings.{name}" for name in settings}
    for param, name in (BRIDGE_FIELDS | {"loudness": "loudness"}).items():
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
