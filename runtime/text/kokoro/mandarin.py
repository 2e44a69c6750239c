"""Mandarin: jieba's dictionary and HMM find the words, and pypinyin reads them."""

import re
import warnings
from functools import cache

import cn2an
from pypinyin import Style, lazy_pinyin
from pypinyin.contrib.tone_convert import to_finals, to_initials

from voxkiln.runtime.text.kokoro.alphabetic import latin_as_english

with warnings.catch_warnings():
    # jieba predates Python's warnings about string escapes and pkg_resources.
    warnings.simplefilter("ignore")
    import jieba


def _table(entries: str) -> dict[str, str]:
    return dict(entry.split(":") for entry in entries.split())


_INITIALS = {"": ""} | _table(
    "b:p p:pʰ m:m f:f d:t t:tʰ n:n l:l g:k k:kʰ h:x j:ʨ q:ʨʰ x:ɕ zh:ꭧ ch:ꭧʰ sh:ʂ r:ɻ z:ʦ c:ʦʰ s:s"
)
# The tone goes where the star is.
_FINALS = _table(
    "a:a* ai:ai* an:a*n ang:a*ŋ ao:au* e:ɤ* ei:ei* en:ə*n eng:ə*ŋ o:wo* ong:ʊ*ŋ ou:ou* "
    "i:i* ia:ja* ian:jɛ*n iang:ja*ŋ iao:jau* ie:je* in:i*n ing:i*ŋ iong:jʊ*ŋ iou:jou* "
    "u:u* ua:wa* uai:wai* uan:wa*n uang:wa*ŋ uei:wei* uen:wə*n ueng:wə*ŋ uo:wo* v:y* van:ɥɛ*n ve:ɥe* vn:y*n"
)
_WHOLE_SYLLABLES = _table("er:ɚ* o:ɔ* ê:ɛ* m:m* n:n* ng:ŋ* hm:hm* hng:hŋ*")
_BUZZED_AFTER = ("zh", "ch", "sh", "r", "z", "c", "s")
_TONES = {"1": "→", "2": "↗", "3": "↓", "4": "↘", "5": ""}
_PUNCTUATION = str.maketrans(
    {wide: f"{narrow} " for wide, narrow in zip("、，。．！：；？»》」】）", ",,..!:;?””””)", strict=True)}
    | {wide: f" {narrow}" for wide, narrow in zip("«《「【（", "““““(", strict=True)}
)
_FULL_WIDTH = {code + 0xFEE0: code for code in range(0x30, 0x7B) if chr(code).isalnum()}
_HANZI = re.compile("([\u3007\u3400-\u9fff]+)")
_THOUSANDS_COMMA = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")


@cache
def segmenter() -> jieba.Tokenizer:
    tokenizer = jieba.Tokenizer()
    # Left to itself, jieba unmarshals a cache from the temporary folder that all users share.
    tokenizer.FREQ, tokenizer.total = tokenizer.gen_pfdict(tokenizer.get_dict_file())
    tokenizer.initialized = True
    return tokenizer


def hmm() -> dict[str, object]:
    """The log probabilities with which jieba finds words that its dictionary lacks."""
    return {"start": jieba.finalseg.start_P, "transition": jieba.finalseg.trans_P, "emission": jieba.finalseg.emit_P}


def phonemes(text: str) -> str:
    with warnings.catch_warnings():
        # A number that cn2an cannot name stays as digits, which the caller reports.
        warnings.simplefilter("ignore")
        text = cn2an.transform(_THOUSANDS_COMMA.sub("", text.translate(_FULL_WIDTH)), "an2cn")
    parts = _HANZI.split(text.translate(_PUNCTUATION))
    parts[::2] = map(latin_as_english, parts[::2])
    parts[1::2] = (" ".join(map(_word, segmenter().cut(run))) for run in parts[1::2])
    return " ".join("".join(parts).split())


def pinyin(word: str) -> list[str]:
    """Syllables that end in their tone's number, 5 being neutral."""
    return lazy_pinyin(word, style=Style.TONE3, neutral_tone_with_five=True)


def syllable_sounds(syllable: str) -> str | None:
    letters, tone = syllable[:-1], _TONES.get(syllable[-1])
    if tone is None:
        return None
    if letters in _WHOLE_SYLLABLES:
        return _WHOLE_SYLLABLES[letters].replace("*", tone)
    initial, final = to_initials(letters), to_finals(letters)
    if initial not in _INITIALS or final not in _FINALS:
        return None
    rhyme = "ɨ*" if final == "i" and initial in _BUZZED_AFTER else _FINALS[final]
    return _INITIALS[initial] + rhyme.replace("*", tone)


def _word(word: str) -> str:
    # pypinyin gives back a character that it does not know, with a tone number after it.
    return "".join(syllable_sounds(syllable) or syllable.removesuffix("5") for syllable in pinyin(word))
