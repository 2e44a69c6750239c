"""The VITS voices that phoonnx's own catalogue adds to Piper's. There are none unless phoonnx is installed."""

import re
from functools import cache
from importlib import util
from pathlib import Path
from typing import Any

from voxkiln.runtime import hub
from voxkiln.runtime.engines.phoonnx.files import VITS_ENGINES
from voxkiln.runtime.engines.vits.catalogue import CatalogueVoice
from voxkiln.runtime.storage import read_json
from voxkiln.runtime.text import phoonnx
from voxkiln.runtime.text.language_codes import normal_code

SOURCES = ("OVOS", "MMS", "mimic3", "coqui_vits", "coqui_community")
_HUB_URL = re.compile(r"https://huggingface\.co/(?P<repo>[^/]+/[^/]+)/resolve/main/(?P<file>[^?]+)")
_FILES = ("config_url", "tokens_url", "vocab_url", "tokenizer_config_url", "model_url")


@cache
def _voices() -> dict[str, dict[str, Any]]:
    # Found without importing phoonnx, which takes seconds.
    spec = util.find_spec("phoonnx") if phoonnx.installed() else None
    files = [Path(spec.origin).parent / "voice_index" / f"{name}.json" for name in SOURCES if spec and spec.origin]
    return {
        name: voice
        for file in filter(Path.is_file, files)
        for name, voice in read_json(file).items()
        if voice.get("engine") in VITS_ENGINES and voice.get("config_url") and _location(voice)
    }


def _location(voice: dict[str, Any]) -> tuple[str, list[str]] | None:
    """The hub repository and the files in it, the model last."""
    urls = [_HUB_URL.fullmatch(voice[key]) for key in _FILES if voice.get(key)]
    repos = {url["repo"] if url else "" for url in urls}
    return (repos.pop(), [url["file"] for url in urls if url]) if len(repos) == 1 and "" not in repos else None


def has(name: str) -> bool:
    return name in _voices()


def entries(language: str | None = None) -> list[CatalogueVoice]:
    found = [CatalogueVoice(name, normal_code(voice["lang"])) for name, voice in sorted(_voices().items())]
    return [entry for entry in found if language is None or entry.speaks(language)]


def download(name: str) -> Path:
    """The path of the .onnx file. The voice's other files are downloaded beside it."""
    location = _location(_voices()[name])
    assert location is not None
    repo, files = location
    cure = "Check the connection, or give the path of a downloaded .onnx file."
    return hub.download(repo, files, cure=cure).folder / files[-1]


def overrides(name: str) -> dict[str, str]:
    """The catalogue's settings, which take priority over the voice's own JSON."""
    voice = _voices()[name]
    values = {key: voice.get(key) for key in ("phoneme_type", "alphabet")}
    values["lang_code"] = voice.get("phonemizer_lang") or voice["lang"]
    return {key: value for key, value in values.items() if value}
