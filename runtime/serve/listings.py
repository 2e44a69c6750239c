"""The routes that list a server's models, voices and features. These routes never wait for a worker."""

from collections.abc import Sequence
from typing import Any

from fastapi import APIRouter

from voxkiln.runtime.serve.encoding import FORMATS
from voxkiln.runtime.serve.limits import Limits
from voxkiln.runtime.serve.models import Model, choose


def client_lists(models: Sequence[Model]) -> APIRouter:
    """The routes from which a chat client fills its menus."""
    routes = APIRouter(prefix="/v1")

    @routes.get("/models")
    async def list_models() -> dict[str, Any]:
        return {"object": "list", "data": [_entry(model) for model in models]}

    @routes.get("/audio/models")
    async def list_audio_models() -> dict[str, Any]:
        return {"models": [_entry(model) for model in models]}

    @routes.get("/audio/voices")
    async def list_voices(model: str | None = None) -> dict[str, Any]:
        """The voices of one model, or of all models."""
        voices = [
            {"id": voice, "name": voice, "model": each.name, "cloned": voice in each.recordings}
            | {"label": facts.name, "language": facts.language, "gender": facts.gender}
            for each in ([choose(models, model)] if model else models)
            for voice, facts in each.facts.items()
        ]
        return {"voices": voices}

    return routes


def detail_routes(models: Sequence[Model], limits: Limits) -> APIRouter:
    routes = APIRouter(prefix="/v1")

    @routes.get("/models/{model}")
    async def get_model(model: str) -> dict[str, Any]:
        return _entry(choose(models, model))

    @routes.get("/audio/languages")
    async def list_languages(model: str | None = None) -> dict[str, Any]:
        """Describes the given model, or else the default model."""
        chosen = choose(models, model)
        return {"model": chosen.name, "languages": chosen.speaker.languages}

    @routes.get("/audio/features")
    async def list_features(model: str | None = None) -> dict[str, Any]:
        """Describes the given model, or else the default model."""
        chosen = choose(models, model)
        reader = chosen.speaker.reader
        return {
            "model": chosen.name,
            "formats": list(FORMATS),
            "streaming": True,
            "word_times": chosen.speaker.engine.gives_durations,
            "cloning": reader.clones,
            "expression_tags": reader.expression_tags,
            "settings": chosen.settings,
            "limits": {
                "characters": limits.characters,
                "body_bytes": limits.body_bytes,
                "audio_seconds": limits.audio_seconds,
                "queue": limits.queue,
                "requests_per_minute": limits.requests_per_minute,
                "speed": chosen.speaker.speeds,
            },
        }

    return routes


def health_details(models: Sequence[Model]) -> dict[str, Any]:
    """The details in /health. The keys that TTSBot reads describe the default model."""
    default = models[0]
    return {
        "models": [model.name for model in models],
        "requests": {model.worker.name: model.worker.requests for model in models},
        "backend": default.speaker.target,
        "voices": list(default.voices),
        "default_voice": default.speaker.voices[0],
        "langs": default.speaker.languages,
    }


def _entry(model: Model) -> dict[str, Any]:
    speaker = model.speaker
    return {
        "id": model.name,
        "object": "model",
        # Bundles have no timestamps.
        "created": 0,
        "owned_by": "voxkiln",
        "name": f"{model.name}: {speaker.label}",
        "family": speaker.bundle.manifest.family,
        "weights": speaker.bundle.manifest.weights,
        "target": speaker.target,
        "sample_rate": speaker.sample_rate,
    }
