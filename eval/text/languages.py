"""Language codes, as scoring needs them."""

from voxkiln.runtime.text.language_codes import without_region

# Where eSpeak's or ISO's code is not Whisper's.
_AS_WHISPER = {"cmn": "zh", "nb": "no", "jv": "jw", "fil": "tl"}
# Spaces are absent or arbitrary in these, so only characters are counted.
SCORED_BY_CHARACTER = ("ko", "ja", "zh", "yue", "th", "lo", "km", "my", "bo")


def family(language: str) -> str:
    """`pt-BR` is `pt`, and `cmn` is `zh`."""
    code = without_region(language)
    return _AS_WHISPER.get(code, code)
