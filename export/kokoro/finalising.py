"""What the web page needs to know of a Kokoro bundle."""

import shutil
from typing import Any

from voxkiln.export.finalising import Finaliser
from voxkiln.export.page.description import has_page, language_fields, nearest_symbols
from voxkiln.export.page.text_rules import for_javascript
from voxkiln.export.page.vendor import FOLDER
from voxkiln.runtime import Speaker
from voxkiln.runtime.bundle.manifest import Bundle, Licence
from voxkiln.runtime.engines.kokoro.engine import FASTEST, FASTEST_MEASURED
from voxkiln.runtime.engines.kokoro.package import GRAPH_GAIN, MOST_SYMBOLS, OnnxPackage
from voxkiln.runtime.engines.kokoro.timing import LEAD_FRAMES, QUIET
from voxkiln.runtime.text.kokoro import EXTRAS, alphabetic, english, english_words, misaki_lexicon
from voxkiln.runtime.text.kokoro.languages import language_of
from voxkiln.runtime.text.lexicon import Lexicon

ENGLISH = ("en-us", "en-gb")
LEXICON_LICENCE = Licence(
    covers="the page's English lexicon", terms="Apache-2.0, from hexgrad's misaki", file="licenses/misaki/LICENSE"
)


class KokoroFinaliser(Finaliser):
    def update_own_files(self, bundle: Bundle, lexicon: Lexicon | None) -> Bundle:
        """A page gets its own copy of misaki's lexicon, for the accents that the bundle speaks."""
        accents = [code for code in ENGLISH if code in bundle.manifest.details["languages"]]
        if not (has_page(bundle) and accents):
            return bundle
        copies = {_in_the_page(file.name): file for code in accents for file in misaki_lexicon.files(code)}
        for name, file in (copies | {str(LEXICON_LICENCE.file): misaki_lexicon.licence_file()}).items():
            (bundle.folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, bundle.folder / name)
        return bundle.resealed(licences=[*bundle.manifest.licences, LEXICON_LICENCE])

    def page_fields(self, speaker: Speaker) -> dict[str, Any]:
        def language(code: str) -> dict[str, Any]:
            if code in EXTRAS:
                return {"absent": f"{EXTRAS[code]} needs dictionaries that run only in Python."}
            fields = language_fields(
                speaker, code, code, alphabetic.respelling(code), alphabetic.typed_respelling(code)
            )
            files = misaki_lexicon.files(code) if code in ENGLISH else ()
            return fields | {"lexiconFiles": [_in_the_page(file.name) for file in files]}

        vocabulary = OnnxPackage(speaker.bundle).vocabulary
        return {
            "voices": [{"id": name, "language": language_of(name)} for name in speaker.voices],
            "languages": {code: language(code) for code in speaker.languages},
            "symbols": vocabulary,
            "nearest": nearest_symbols(vocabulary, ""),
            "longest": MOST_SYMBOLS,
            "punctuation": alphabetic.PUNCTUATION.pattern,
            "gain": float(GRAPH_GAIN),
            "fastest": [FASTEST, FASTEST_MEASURED],
            "timing": {"leadFrames": LEAD_FRAMES, "quiet": QUIET},
            "english": {
                "preparations": for_javascript(english.PREPARATIONS),
                "number": english.NUMBER.pattern,
                "word": english.WORD.pattern,
                "stressedThat": english.BEFORE_A_STRESSED_THAT.pattern,
                "articleA": english.ARTICLE_A,
                "surelyNoVerb": english.SURELY_NO_VERB,
                "vowels": english_words.VOWELS,
                "stems": english_words.STEMS,
                "neverSpelt": english_words.NEVER_SPELT.split(),
            },
        }


def _in_the_page(name: str) -> str:
    return f"{FOLDER}/vendor/{name}"
