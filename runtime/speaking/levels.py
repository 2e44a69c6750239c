"""How loud each voice of a model is by itself. That is measured once, on a fixed text, and kept in the cache."""

import inspect
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from voxkiln.runtime.audio.loudness import loudness
from voxkiln.runtime.audio.samples import Audio
from voxkiln.runtime.blending import blend
from voxkiln.runtime.engines import Engine, Request
from voxkiln.runtime.errors import InputError, ModelFault
from voxkiln.runtime.speaking.reading import TextReader
from voxkiln.runtime.speaking.voicing import Voicer
from voxkiln.runtime.storage import cache_folder, digest, remembered, remembered_sha256, sha256
from voxkiln.runtime.text.language_codes import without_region
from voxkiln.runtime.text.lexicon import Lexicon

# Numbers can be read in nearly any language.
_NUMBERS = (
    "47 1965, 382 14.",
    "2600 58 79.",
    "813, 21 66.",
    "90 1204 35?",
    "7 518, 43.",
    "72 999.",
    "16 340 85.",
    "1871 29.",
)
_ENGLISH = (
    "The kiln was still warm when she opened it.",
    "Every bowl had kept its shape, so we took them to market.",
    "A thick fog hid the bridge until noon.",
    "Did you pack the blue cups in straw?",
    "His boots left deep tracks in the wet clay.",
    "Six of the jugs were sold before lunch.",
    "Please sweep the yard, and shut the gate behind you.",
    "Next week we shall try a green glaze.",
)


def _measure_version() -> list[str]:
    """The hashes of the code that measures, so that a level from another measure is never used."""
    return [sha256(Path(file)) for file in (__file__, inspect.getfile(loudness))]


class VoiceLevels:
    def __init__(self, engine: Engine[Any]) -> None:
        self._engine = engine
        self._known: dict[str, float | None] = {}

    def of(self, request: Request[Any]) -> float | None:
        """The loudness of the request's voice in LUFS, or None if only the request's own speech can show it."""
        reader = self._engine.reader
        if reader.clones:
            return None
        # A setting that names a file, such as a style, may be the voice.
        files = {name: value for name, value in request.settings if isinstance(value, Path)}
        plain = Request("", None, None, 1.0, 0, reader.settings_type(**files))
        if files:
            return self._measured(plain, [remembered_sha256(file) for file in files.values()])
        # A blend is taken to lie between its voices, so that no new blend has to be measured.
        shares = blend(reader.voice_for(request), reader.voices)
        levels = {name: self._measured(replace(plain, voice=name), name) for name in shares}
        return None if None in levels.values() else sum(shares[name] * (levels[name] or 0) for name in shares)

    def _measured(self, request: Request[Any], voice: object) -> float | None:
        if (name := str(voice)) not in self._known:
            files, texts = self._engine.bundle.content_hashes(), self._texts(request)
            # Another program that runs the whole model may set its own level.
            key = digest([files, type(self._engine).__name__, voice, texts, _measure_version()])
            path = cache_folder() / "loudness" / key
            self._known[name] = remembered(path, lambda: self._measure(request, texts))
        return self._known[name]

    def _texts(self, request: Request[Any]) -> list[str]:
        """A voice that reads letters may have no words for numbers, but it can say the texts of its own probes."""
        is_english = without_region(self._engine.reader.language_of(request.voice)) == "en"
        probes = " ".join(self._engine.bundle.manifest.details.get("text_probes", ()))
        return [" ".join((_ENGLISH if is_english else _NUMBERS)[: self._engine.sentences_to_measure]), probes[:200]]

    def _measure(self, request: Request[Any], texts: list[str]) -> float | None:
        request = replace(request, language=self._engine.reader.language_of(request.voice))
        pieces = next(filter(None, (self._spoken(request, text) for text in texts)), None)
        level = loudness(np.concatenate(pieces), self._engine.bundle.manifest.sample_rate) if pieces else None
        # Rounded, so that two targets or two machines nearly always give the same gain.
        return None if level is None else round(level, 1)

    def _spoken(self, request: Request[Any], text: str) -> list[Audio]:
        """Empty if the voice cannot read the text."""
        voicer = Voicer(self._engine)
        try:
            utterances = TextReader(self._engine, replace(request, carried={}), Lexicon(())).finish(text)
            return [piece.samples for utterance in utterances for piece in voicer.speak(utterance)]
        except ModelFault:
            raise
        except InputError:
            return []
