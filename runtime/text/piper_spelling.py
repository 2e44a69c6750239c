"""piper-tts 1.8 bundles a snapshot of eSpeak NG from after 1.52. These are its regular changes, found by comparison.

What its newer dictionaries say of single words is not reproduced.
"""

import re

_VOWEL, _NASAL = "aeiouyæɐɑɔəɛɪʊɨøœʉ", "\u0303"
_PORTUGUESE = (
    ("[rɹ]", "ɾ"),
    (f"ɾə(?=[^{_VOWEL} .,;:!?])", "ɾ"),
    (r"ow(?![ˈˌ])", "oʊ"),
    (r"(?<=[ei])ʊ(?!\u0303)", "w"),
    ("eɪ(?=ŋ[^ .,;:!?]|m[pb])", f"e{_NASAL}"),
    ("(?<=[iou])(?=ŋ|m[pb])", _NASAL),
    ("ŋ(?= ?[tdszʃʒfvnl])", "n"),
    ("ŋ(?= ?[pbm])", "m"),
)
# For each eSpeak voice: a pattern, and what replaces it.
RESPELLINGS = {
    "de": (("(?<=[bpdtɡkf])ɾ(?=ˈ)", "r"),),
    "it": ((f"(?<![{_VOWEL}ː])r|r(?![ˈˌ]?[{_VOWEL}rɾː])", "ɾ"),),
    "pt": _PORTUGUESE,
    "pt-br": (("æ", "ɐ"), ("y", "ɪ"), (f"(?<=[ɔu])l(?![ˈˌ]?[{_VOWEL}j])", "w"), *_PORTUGUESE),
    "sv": (("sx", "ɧ"), ("ʉ(?![ːi])", "ʉː"), ("rn", "ɳ"), ("rd", "ɖ"), ("rt", "ʈ"), ("rl", "ɭ"), ("rs", "ʂ")),
}


def as_piper_spells(symbols: str, voice: str) -> str:
    for pattern, replacement in RESPELLINGS.get(voice, ()):
        symbols = re.sub(pattern, replacement, symbols)
    return symbols
