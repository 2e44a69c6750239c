"""eSpeak NG's IPA, respelt with one symbol to a sound.

This reads Spanish, French, Hindi, Italian and Portuguese, and the English words that misaki's lexicon lacks.
"""

import re
import unicodedata
from functools import lru_cache, partial

from voxkiln.runtime.text import espeak, inline

_TIE, _SYLLABIC, _NASAL = "^", "\u0329", "\u0303"
# The model reads punctuation, and eSpeak would swallow it. In 1,000, 10:30, .5 or example.com it is part of the word.
PUNCTUATION = re.compile(r'( ?(?:(?:[;!?¡¿—…"“”(){}\[\]]|(?<!\d)[:,]|[:,](?!\d)|\.(?!\w)|(?<=\.)\.) ?)+)')
# A phrase continues through opening quotes and brackets.
_OPENING = re.compile(r' ["“(\[{]+')
_TITLE = re.compile(r"\b(Mrs?|Ms|Dr|Prof|St)\.(?= [A-Z])")
_GUILLEMETS = str.maketrans("«»", "“”")

Respelling = tuple[tuple[str, str], ...]


def _rules(text: str) -> Respelling:
    """`old>new` pairs as patterns, applied in order."""
    return tuple(
        (old.replace(_TIE, rf"\{_TIE}"), new) for old, _, new in (rule.partition(">") for rule in text.split())
    )


_DIGRAPHS = "a^ɪ>I a^ʊ>W d^ʒ>ʤ e^ɪ>A t^ʃ>ʧ ɔ^ɪ>Y"
_OTHER_LANGUAGES = _rules(f"{_DIGRAPHS} d^z>ʣ o^ʊ>O ə^ʊ>Q s^s>S t^s>ʦ ^> ->")
_ENGLISH = _rules(
    f"ʔˌn{_SYLLABIC}>ʔn ʔn{_SYLLABIC}>ʔn {_DIGRAPHS} ə^l>ᵊl ʲo>jo ʲə>jə e>A ʲ> ɚ>əɹ r>ɹ x>k ç>k ɐ>ə ɬ>l {_NASAL}>"
)
_ACCENTS = {
    "en-us": _rules("o^ʊ>O ɜːɹ>ɜɹ ɜː>ɜɹ ɪə>iə ː> o>ɔ ɾ>T ʔ>t ^>"),
    "en-gb": _rules("iə>ɪə ə^ʊ>Q o>ɔ ɾ>T ʔ>t ^>"),
}
_PAIRS = _rules("dʒ>ʤ tʃ>ʧ")
_ENGLISH_IPA = _rules(f"{_DIGRAPHS.replace(_TIE, '')} oʊ>O əʊ>Q ɚ>əɹ ɝ>ɜɹ r>ɹ")
_LATIN_WORDS = re.compile(r"[A-Za-z]+(?:[ '’-][A-Za-z]+)*")


def phonemes(text: str, language: str) -> str:
    text = " ".join(unicodedata.normalize("NFC", text).translate(_GUILLEMETS).split())
    if language in _ACCENTS:
        text = _TITLE.sub(r"\1", text)
    parts = PUNCTUATION.split(text)
    read = partial(_phrase, language=language)
    for index in reversed(range(0, len(parts), 2)):
        mark, following = [*parts[index + 1 : index + 3], "", ""][:2]
        runs_on = language in _ACCENTS and parts[index] and following and _OPENING.fullmatch(mark)
        parts[index] = inline.between("", parts[index], following, read).rstrip() if runs_on else read(parts[index])
    return "".join(parts).strip()


def model_symbols(ipa: str, language: str) -> str:
    """Convert typed IPA to Kokoro's symbols, which have one letter for some pairs of IPA letters."""
    return _respell(
        unicodedata.normalize("NFD", inline.as_ipa(ipa)).replace("c\u0327", "ç"), typed_respelling(language)
    )


def from_untied(ipa: str, language: str) -> str:
    """Convert one English word from eSpeak's IPA as VITS is fed it, which has no ties."""
    return _respell(_respell(ipa, typed_respelling(language)), respelling(language))


def respelling(language: str) -> Respelling:
    """The rules that convert eSpeak's IPA, with ties, to Kokoro's symbols."""
    syllabic = ((rf"(\S){_SYLLABIC}", r"ᵊ\1"), (_SYLLABIC, ""))
    return (*_ENGLISH, *syllabic, *_ACCENTS[language]) if language in _ACCENTS else _OTHER_LANGUAGES


def typed_respelling(language: str) -> Respelling:
    return _ENGLISH_IPA if language in _ACCENTS else _PAIRS


def latin_as_english(text: str) -> str:
    """Read Latin words in a non-Latin text as English. Otherwise the model would take their letters for IPA."""
    return _LATIN_WORDS.sub(lambda words: f" {phonemes(words.group(), 'en-us')} ", text)


def _phrase(words: str, language: str) -> str:
    passed_over = (character for character in words if not character.isascii() and _is_mute(character, language))
    return _respell(_ipa(words, language), respelling(language)) + "".join(passed_over)


def _ipa(words: str, language: str) -> str:
    clauses = espeak.clauses(espeak.within_buffers(words, language), language, _TIE)
    return " ".join(word for clause in clauses for word in clause.phonemes.split())


@lru_cache(maxsize=4096)
def _is_mute(character: str, language: str) -> bool:
    """Whether this is a letter, number or sign that eSpeak passes over in silence."""
    category = unicodedata.category(character)
    return (category[0] in "LNS" or category in ("Co", "Cn")) and not _ipa(character, language)


def _respell(ipa: str, rules: Respelling) -> str:
    for old, new in rules:
        ipa = re.sub(old, new, ipa)
    return ipa
