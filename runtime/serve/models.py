"""The models that a server has open, and the names by which clients may ask for them and their voices."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from voxkiln.runtime.audio.files import READABLE_SUFFIXES
from voxkiln.runtime.blending import blend
from voxkiln.runtime.console import note
from voxkiln.runtime.engines import VoiceFacts
from voxkiln.runtime.errors import InputError, ModelFault, unknown
from voxkiln.runtime.serve.errors import ApiError
from voxkiln.runtime.serve.openai_voices import OPENAI_VOICES, voice_for
from voxkiln.runtime.serve.workers import Worker
from voxkiln.runtime.speaker import Speaker, load

OPENAI_MODELS = ("tts-1", "gpt-4o-mini-tts")
DEFAULT = "default"


@dataclass(frozen=True)
class Listing:
    """A model to serve."""

    name: str
    place: str | Path
    target: str | None = None
    lexicon: str | Path | None = None


@dataclass(frozen=True)
class Model:
    name: str
    speaker: Speaker
    worker: Worker
    recordings: Mapping[str, Path]

    @cached_property
    def voices(self) -> dict[str, str]:
        """The engine's voice for each public name. No other name reaches the engine, which could read it as a path."""
        own = {name: name for name in self.speaker.voices}
        return own | {name: str(path) for name, path in self.recordings.items()}

    @cached_property
    def facts(self) -> dict[str, VoiceFacts]:
        own = {name: self.speaker.reader.about(name) for name in self.speaker.voices}
        return own | {name: VoiceFacts(name) for name in self.recordings}

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The JSON schema of each engine setting that a client may give: all but those that name a file."""
        properties = self.speaker.reader.settings_type.model_json_schema()["properties"]
        return {name: schema for name, schema in properties.items() if not _takes_path(schema)}

    def voice(self, name: str | None, language: str | None) -> str | None:
        if name in self.voices:
            return self.voices[name]
        if not name or name == DEFAULT:
            return None
        if name in OPENAI_VOICES:
            return voice_for(name, self.facts, language)
        if self.speaker.reader.blends:
            try:
                blend(name, self.voices)
            except InputError as error:
                raise ApiError.of_field("voice", str(error)) from None
            return name
        raise ApiError.of_field("voice", str(unknown("voice", name, self.voices)))


def _takes_path(schema: dict[str, Any]) -> bool:
    inner = [*schema.get("anyOf", ()), *filter(None, [schema.get("items")])]
    return schema.get("format", "").endswith("path") or any(map(_takes_path, inner))


def choose(models: Sequence[Model], name: str | None, voice: str | None = None) -> Model:
    """Choose a model by its name or its family. Among several, take the first that has the voice, else the first."""
    meant = [model for model in models if model.name == name]
    meant = meant or [model for model in models if model.speaker.bundle.manifest.family == name]
    if not meant and name and name != DEFAULT and not name.startswith(OPENAI_MODELS):
        error = unknown("model", name, [model.name for model in models])
        raise ApiError(404, "model_not_found", f"model: {error}", "model")
    meant = meant or list(models)
    names = {voice, re.split(r"[+(]", voice or "")[0].strip()} - {DEFAULT}
    return next((model for model in meant if names & model.voices.keys()), meant[0])


def recordings_in(folder: Path) -> dict[str, Path]:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give --voices a folder of recordings to clone.")
    found: dict[str, Path] = {}
    # Names that start with a dot are metadata files that macOS leaves in archives.
    for path in sorted(folder.absolute().glob("[!.]*")):
        if path.suffix.lower() in READABLE_SUFFIXES and found.setdefault(path.stem, path) != path:
            raise InputError(f"{found[path.stem].name} and {path.name} would both be voice {path.stem}. Rename one.")
    if not found:
        raise InputError(f"{folder} holds no recording. Add {', '.join(READABLE_SUFFIXES)} files.")
    return found


@contextmanager
def opened(listings: Sequence[Listing], recordings: Mapping[str, Path], queue: int) -> Iterator[list[Model]]:
    with ExitStack() as stack:
        workers: dict[str, Worker] = {}
        models = []
        for listing in listings:
            speaker = load(listing.place, listing.target, lexicon=listing.lexicon)
            if (name := _worker_name(speaker)) not in workers:
                workers[name] = Worker(name, queue)
                stack.callback(workers[name].close)
            worker = workers[name]
            stack.callback(worker.call, speaker.close)
            models.append(Model(listing.name, speaker, worker, recordings if speaker.reader.clones else {}))
            if taken := sorted(models[-1].recordings.keys() & set(speaker.voices)):
                raise InputError(f"{listing.name} has its own voice {taken[0]}. Rename {recordings[taken[0]]}.")
        if recordings and not any(model.recordings for model in models):
            raise InputError("None of these models can clone a voice. Leave out --voices.")
        for model in models:
            note(f"{model.name}: {model.speaker.label} on {model.speaker.target}")
            _warm_up(model)
        yield models


def _worker_name(speaker: Speaker) -> str:
    # Two targets may share one card. On the CPU, a family's models share dictionaries that are not thread-safe.
    on_the_cpu = set(speaker.engine.placement.names) <= {"cpu", "native"}
    return speaker.bundle.manifest.family if on_the_cpu else "accelerator"


def _warm_up(model: Model) -> None:
    """Load the graphs now, so that no client waits for them and a damaged graph stops the server from starting."""
    try:
        model.worker.call(lambda: model.speaker.speak("Hi."))
    except ModelFault:
        raise
    except InputError:
        note("  this model cannot say a test word, so it loads on its first request")
