"""The symbols that phoonnx's preprocessor gives, for the voices that were trained on them. It needs no phoonnx."""

import re
import unicodedata

from voxkiln.runtime.errors import SetupError
from voxkiln.runtime.text import espeak, phoonnx
from voxkiln.runtime.text.front_end import Phonemizer
from voxkiln.runtime.text.language_codes import normal_code, without_region
from voxkiln.runtime.text.phoonnx_words import written_out
from voxkiln.runtime.text.splitting import SENTENCE_END, split_after

# The languages for which phoonnx chooses a different eSpeak voice than eSpeak would.
_VOICES = {"en": "en-us", "en-gb": "en-gb-x-rp", "zh-hk": "yue", "zh-mo": "yue"}
_PLAIN_MARKS = str.maketrans(";:-", ",, ", '<>()[]"')
# The languages in which phoonnx adds vowel points or stress marks, or tells Portuguese homographs apart.
_DIACRITIZED = "ar az ba be bg cv he hy ka kbd kjh kk ky lv mdf mk myv pt ru sah sl tg tt udm uk uz xal"
_ALWAYS_NEEDED = ("ar", "he")
_AS_THE_INNER = (
    *("phoneme_type", "alphabet", "variant", "modifiers", "sentence_gap", "espeak_voice"),
    *("gives_letters", "decomposes"),
)


class PhoonnxEspeak(Phonemizer):
    """What the `espeak-ng` command prints: no punctuation, composed letters, and no space between clauses."""

    phoneme_type, alphabet, modifiers, sentence_gap = "espeak", "ipa", "0123456789#", ""
    decomposes = False

    def __init__(self, language: str) -> None:
        super().__init__(code := normal_code(language))
        self.espeak_voice = _espeak_voice(code)

    @property
    def version(self) -> str:
        return f"eSpeak NG {espeak.version()}, as phoonnx trains"

    def prose(self, text: str) -> list[str]:
        return self.sentences(espeak.within_buffers(written_out(text, self.language), self.espeak_voice))

    def sentences(self, text: str) -> list[str]:
        pieces = [""]
        for clause in espeak.clauses(text, self.espeak_voice):
            pieces[-1] += clause.text
            pieces += [""] if re.search(r"[.!?]\W*$", clause.text[-32:]) else []
        printed = ("".join(espeak.as_printed(piece, self.espeak_voice)).strip() for piece in pieces if piece.strip())
        return list(filter(None, printed))


class PhoonnxGraphemes(Phonemizer):
    """Lower case, with composed letters and fewer marks."""

    phoneme_type, gives_letters = "graphemes", True
    version = "graphemes, as phoonnx trains"

    def prose(self, text: str) -> list[str]:
        return self.sentences(written_out(text, self.language))

    def sentences(self, text: str) -> list[str]:
        plain = unicodedata.normalize("NFC", text).lower().translate(_PLAIN_MARKS)
        return [" ".join(piece.split()) for piece in split_after(plain, SENTENCE_END) if any(map(str.isalnum, piece))]


class WithDiacritics(Phonemizer):
    """phoonnx's `add_diacritics`, in front of any phonemizer."""

    adds_diacritics = True

    def __init__(self, inner: Phonemizer) -> None:
        super().__init__(inner.language)
        self._inner = inner
        for name in _AS_THE_INNER:
            setattr(self, name, getattr(inner, name))

    @property
    def version(self) -> str:
        return self._inner.version

    def sentences(self, text: str) -> list[str]:
        return self._inner.sentences(text)

    def prose(self, text: str) -> list[str]:
        return self._inner.prose(text if self._needs_none(text) else self._diacritized(text))

    def _needs_none(self, text: str) -> bool:
        base_code = without_region(self.language)
        points = sum(map(bool, map(unicodedata.combining, text)))
        marked = base_code in _ALWAYS_NEEDED and 3 * points >= sum(c.isalpha() and not c.isascii() for c in text)
        return marked or base_code not in _DIACRITIZED.split() or self.language == "pt-br"

    def _diacritized(self, text: str) -> str:
        if not phoonnx.installed():
            raise SetupError(
                f"This voice was trained on text with diacritics (vowel or stress marks), and {text[:20]!r} has few. "
                f"Write them, or have them added: {phoonnx.INSTALL}"
            )
        with phoonnx.calling(f"add diacritics to {text[:40]!r}"):
            from scriptconv.diacritics import diacritize

            return str(diacritize(text, self.language))


def _espeak_voice(code: str) -> str:
    """phoonnx knows a region only where eSpeak has a voice of that very name."""
    voice = espeak.voice_for(_VOICES.get(code, code))
    return voice if code in _VOICES or voice == code else espeak.voice_for(without_region(code))
