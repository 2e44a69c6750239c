"""Which language tag a text gets."""

import re
from functools import cache
from typing import Any

from voxkiln.runtime.engines.supertonic.text import EXPRESSION_TAG
from voxkiln.runtime.errors import unknown
from voxkiln.runtime.text.language_codes import without_region

LANGUAGES = (
    *("en", "ko", "ja", "ar", "bg", "cs", "da", "de", "el", "es", "et", "fi", "fr", "hi", "hr", "hu"),
    *("id", "it", "lt", "lv", "nl", "pl", "pt", "ro", "ru", "sk", "sl", "sv", "tr", "uk", "vi"),
)
# The model's own tag for "not told".
UNSPECIFIED = "na"
_COUNTRY_CODES = {"kr": "ko", "jp": "ja"}
# A word or two rarely reaches this, and no tag does less harm than a wrong one.
_LEAST_CONFIDENCE = 0.6
_CHARACTERS_READ = 2000
# These scripts settle it even for "ㅋㅋ", which no statistics know. The model has no Chinese.
_SCRIPTS = {
    "ko": re.compile("[\u1100-\u11ff\u3131-\u318e\uac00-\ud7a3]"),
    "ja": re.compile("[\u3041-\u30ff\u4e00-\u9fff]"),
}
_LEAST_SHARE_OF_LETTERS = 0.25


def choose_language(asked: str | None, text: str) -> str:
    if asked in (None, "auto"):
        return detect_language(text)
    code = without_region(str(asked))
    code = _COUNTRY_CODES.get(code, code)
    if code not in (*LANGUAGES, UNSPECIFIED):
        raise unknown("language", code, (*LANGUAGES, UNSPECIFIED))
    return code


def detect_language(text: str) -> str:
    sample = EXPRESSION_TAG.sub(" ", text[:_CHARACTERS_READ])
    count, by_script = max((len(script.findall(sample)), code) for code, script in _SCRIPTS.items())
    if count > _LEAST_SHARE_OF_LETTERS * sum(map(str.isalpha, sample)):
        return by_script
    language, confidence = _identifier().classify(sample)
    return str(language) if confidence >= _LEAST_CONFIDENCE else UNSPECIFIED


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    identifier.set_languages(LANGUAGES)
    return identifier
