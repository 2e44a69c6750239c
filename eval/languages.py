"""Language codes, as scoring needs them."""

# Where eSpeak's or ISO's code is not Whisper's.
_AS_WHISPER = {"cmn": "zh", "nb": "no", "jv": "jw", "fil": "tl"}
# Spaces are absent or arbitrary in these, so only characters are counted.
SCORED_BY_CHARACTER = ("ko", "ja", "zh", "yue", "th", "lo", "km", "my", "bo")
# For a warning before training. A loaded model's own list is what decides.
WHISPER_LANGUAGES = frozenset(
    """af am ar as az ba be bg bn bo br bs ca cs cy da de el en es et eu fa fi fo fr gl gu ha haw he hi hr ht hu hy
    id is it ja jw ka kk km kn ko la lb ln lo lt lv mg mi mk ml mn mr ms mt my ne nl nn no oc pa pl ps pt ro ru sa sd
    si sk sl sn so sq sr su sv sw ta te tg th tk tl tr tt uk ur uz vi yi yo yue zh""".split()  # noqa: SIM905
)


def family(language: str) -> str:
    """`pt-BR` is `pt`, and `cmn` is `zh`."""
    code = language.lower().replace("_", "-").split("-")[0]
    return _AS_WHISPER.get(code, code)
