"""A server's voices as Wyoming lists them: in one list for all models, each with its languages."""

from collections.abc import Sequence
from importlib import metadata

from pydantic import BaseModel
from wyoming.info import Attribution, Info, TtsProgram, TtsVoice

from voxkiln.runtime.errors import unknown
from voxkiln.runtime.serve.bodies import Name
from voxkiln.runtime.serve.errors import ApiError
from voxkiln.runtime.serve.limits import Limits
from voxkiln.runtime.serve.models import Model, choose
from voxkiln.runtime.serve.requests import SpeechRequest
from voxkiln.runtime.text.language_codes import normal_code, without_region


class AskedVoice(BaseModel, strict=True):
    name: Name | None = None
    language: Name | None = None
    speaker: Name | None = None


class Catalogue:
    def __init__(self, models: Sequence[Model], limits: Limits) -> None:
        self._models, self._limits = models, limits
        # A model with one voice is listed under its own name, and any other voice as MODEL/VOICE.
        self._voices = {
            f"{model.name}/{voice}" if len(model.voices) > 1 else model.name: (model, voice)
            for model in models
            for voice in model.voices
        }
        voices = [_described(name, *pair) for name, pair in self._voices.items()]
        about = Attribution("voxkiln", ""), True, "voxkiln's voices", metadata.version("voxkiln")
        self.info = Info(tts=[TtsProgram("voxkiln", *about, voices, supports_synthesize_streaming=True)])

    def request_for(self, asked: AskedVoice) -> SpeechRequest:
        code = normal_code(asked.language) if asked.language else None
        model, voice = self._named(asked.name) if asked.name else self._speaking(code)
        voice = asked.speaker or voice
        # A client sends the language of its own set-up, which must not override the voice that its user chose.
        language = None if (facts := model.facts.get(voice or "")) is None or facts.language else code
        # An assistant that leaves out a character is of more use than one that says nothing.
        settings = {"unknown_characters": "skip"} if "unknown_characters" in model.settings else {}
        arguments = {"voice": model.voice(voice, code), "language": language and without_region(language), **settings}
        params = {"input": "text", "voice": "voice", "language": "language"}
        return SpeechRequest(model, arguments, params, self._limits, model.speaker.sample_rate)

    def _named(self, name: str) -> tuple[Model, str]:
        if name in self._voices:
            return self._voices[name]
        if model := next((model for model in self._models if model.name == name.partition("/")[0]), None):
            return model, name.partition("/")[2] or model.speaker.voices[0]
        if name in (model := choose(self._models, None, name)).voices:
            return model, name
        raise ApiError.of_field("voice", str(unknown("voice", name, self._voices)))

    def _speaking(self, code: str | None) -> tuple[Model, str]:
        """The first voice of that language and region, or else of that language."""
        pairs = list(self._voices.values())
        if code is None:
            return pairs[0]
        exact = [pair for pair in pairs if code in _languages(*pair)]
        near = [pair for pair in pairs if without_region(code) in map(without_region, _languages(*pair))]
        if not near:
            raise ApiError.of_field("language", f"No voice of this server speaks {code}. Serve one that does.")
        return (exact or near)[0]


def _languages(model: Model, voice: str) -> list[str]:
    return [language] if (language := model.facts[voice].language) else model.speaker.languages


def _described(name: str, model: Model, voice: str) -> TtsVoice:
    label = f"{model.facts[voice].name} ({model.name})" if len(model.voices) > 1 else model.name
    label += " (stand-in: random weights)" * (model.speaker.bundle.manifest.weights == "stand-in")
    parts = (code.partition("-") for code in _languages(model, voice))
    # Home Assistant matches a region only in capitals.
    languages = [f"{base}{dash}{region.upper()}" for base, dash, region in parts]
    return TtsVoice(name, Attribution(model.name, ""), True, label, None, languages)
