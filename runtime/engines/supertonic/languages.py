"""Which language tag a text gets."""

from voxkiln.runtime.errors import unknown
from voxkiln.runtime.text.detection import detect_language
from voxkiln.runtime.text.language_codes import without_region

LANGUAGES = (
    *("en", "ko", "ja", "ar", "bg", "cs", "da", "de", "el", "es", "et", "fi", "fr", "hi", "hr", "hu"),
    *("id", "it", "lt", "lv", "nl", "pl", "pt", "ro", "ru", "sk", "sl", "sv", "tr", "uk", "vi"),
)
# The model's own tag for an unspecified language.
UNSPECIFIED = "na"
_COUNTRY_CODES = {"kr": "ko", "jp": "ja"}


def choose_language(asked: str | None, text: str) -> str:
    if asked in (None, "auto"):
        return detect_language(text, LANGUAGES) or UNSPECIFIED
    code = without_region(str(asked))
    code = _COUNTRY_CODES.get(code, code)
    if code not in (*LANGUAGES, UNSPECIFIED):
        raise unknown("language", code, (*LANGUAGES, UNSPECIFIED))
    return code
