"""What the web page needs to know of a Kokoro bundle."""

from typing import Any

from voxkiln.export.finalising import Finaliser
from voxkiln.export.page.description import language_fields, nearest_symbols
from voxkiln.runtime import Speaker
from voxkiln.runtime.engines.kokoro.languages import language_of
from voxkiln.runtime.engines.kokoro.package import GRAPH_GAIN, MOST_SYMBOLS, OnnxPackage
from voxkiln.runtime.text.kokoro import EXTRAS, alphabetic


class KokoroFinaliser(Finaliser):
    def page_fields(self, speaker: Speaker) -> dict[str, Any]:
        def language(code: str) -> dict[str, Any]:
            if code in EXTRAS:
                return {"absent": f"{EXTRAS[code]} needs dictionaries that run only in Python."}
            return language_fields(speaker, code, code, alphabetic.respelling(code), alphabetic.typed_respelling(code))

        vocabulary = OnnxPackage(speaker.bundle).vocabulary
        return {
            "voices": [{"id": name, "language": language_of(name)} for name in speaker.voices],
            "languages": {code: language(code) for code in speaker.languages},
            "symbols": vocabulary,
            "nearest": nearest_symbols(vocabulary, ""),
            "longest": MOST_SYMBOLS,
            "punctuation": alphabetic.PUNCTUATION.pattern,
            "gain": float(GRAPH_GAIN),
        }
