"""Language codes, as scoring needs them."""

from voxkiln.runtime.text.language_codes import without_region

# Whisper's code for each language whose eSpeak or ISO code is different.
_AS_WHISPER = {"cmn": "zh", "nb": "no", "jv": "jw", "fil": "tl"}
# Spaces are absent or arbitrary in these, so only characters are counted.
SCORED_BY_CHARACTER = ("ko", "ja", "zh", "yue", "th", "lo", "km", "my", "bo")


def base_language(language: str) -> str:
    """The language without its region, in Whisper's spelling: `pt-BR` is `pt`, and `cmn` is `zh`."""
    code = without_region(language)
    return _AS_WHISPER.get(code, code)
