"""Numbers, dates and signs in Mandarin and Japanese, by WeTextProcessing's grammars."""

import re
import threading
import unicodedata
from collections.abc import Callable
from functools import cache
from itertools import groupby, takewhile
from operator import eq, itemgetter
from typing import Any

from voxkiln.runtime.console import warn
from voxkiln.runtime.errors import SetupError
from voxkiln.runtime.extras import require_extra
from voxkiln.runtime.text.traced import Edit, Traced

LANGUAGES = {"zh": "zh", "cmn": "zh", "ja": "ja"}
# A number with what follows it. The grammars take quadratic time, and scramble some words that come before one.
_RUN = re.compile(
    r"第?(?:(?<![A-Za-z\d])[-+])?[$￥¥£€]?\d(?:[.,:：/-]\d|[^\s.,:：。、，；！？!?;「」『』（）()“”\ufffc]){0,40}"
)
# OpenJTalk reads a number and its counter best from digits, so only text with these signs goes to the grammar.
_SIGNS = re.compile(r"[-+$￥¥£€:：/A-Za-z]")
_NEEDLESS_SPACE = re.compile(" (?=[ 、。！？」])|(?<=[、。！？「]) ")
_LOCK = threading.Lock()
# Replacements for the signs that the grammars ignore or misread.
_BEFOREHAND = {
    "zh": (("−", "-"), (r"(?<=\d) ?[*×] ?(?=\d)", "乘"), (r"(?<=\d)[〜～](?=\d)", "到")),
    "ja": (
        ("−", "-"),
        (r"(?<=\d)(?:℃|°C)", "度"),
        (r"(?<=\d) ?[*×] ?(?=\d)", "かける"),
        (r"[〜～~](?=\d)", "から"),
        (r"(?<=\d):00(?![\d:])", "時"),
    ),
}
_NUMERAL = re.compile(r"[〇一二三四五六七八九十百千万億兆\d]")
_TO_HIRAGANA = {code: code - 0x60 for code in range(ord("ァ"), ord("ヶ") + 1)}


def written_out(text: Traced, masked: Callable[[Traced], str], base_code: str) -> Traced:
    """`masked` hides the parts of a text that have to stay as they are."""
    language = LANGUAGES[base_code]
    if not re.search(r"\d", masked(text)) or (grammar := _grammar(language)) is None:
        return text
    for pattern, words in _BEFOREHAND[language]:
        text = text.edited(Edit(*sign.span(), words) for sign in re.finditer(pattern, masked(text)))

    def said(run: str) -> str:
        with _LOCK:
            words = str(grammar.normalize(run)) if language == "zh" or _SIGNS.search(run) else run
            return _numbers_in_kana(words) if language == "ja" else words

    edits = (_narrowed(run, said(run[0])) for run in _RUN.finditer(masked(text)))
    return text.edited(edits).sub(_NEEDLESS_SPACE, "")


def _narrowed(run: re.Match[str], words: str) -> Edit:
    """The words at the end of a run that came through unchanged are not part of the number's span."""
    kept = len(list(takewhile(bool, map(eq, run[0][:0:-1], words[::-1]))))
    return Edit(run.start(), run.end() - kept, words[: len(words) - kept], "number")


@cache
def _grammar(language: str) -> Any:
    try:
        require_extra(language, "Reading dates, times and signs")
    except SetupError as error:
        # These models read digits by themselves, if less well.
        warn(str(error))
        return None
    from wetext import Normalizer

    return Normalizer(lang=language, operator="tn")


def _numbers_in_kana(text: str) -> str:
    """A number and its counter change each other's sounds, which OpenJTalk knows if it sees both."""
    import pyopenjtalk

    words, in_number = [], False
    for word in pyopenjtalk.run_frontend(text):
        counts = word["pos_group2"] == "助数詞" or word["string"] in ("点", "．", "％")
        in_number = bool(_NUMERAL.match(word["string"])) or word["string"] == "マイナス" or (in_number and counts)
        reading = word["pron"].replace("’", "")
        is_read = in_number and reading.isalpha()
        words.append((is_read, reading if is_read else unicodedata.normalize("NFKC", word["string"])))
    runs = ((is_read, "".join(part for _, part in group)) for is_read, group in groupby(words, itemgetter(0)))
    # Set off by spaces, so that it stays one word.
    return "".join(f" {_as_hiragana(run)} " if is_read else run for is_read, run in runs)


def _as_hiragana(reading: str) -> str:
    """Convert katakana to hiragana, unless a は or へ in the result could be misread as a particle."""
    return reading if {"ハ", "ヘ"} & set(reading) else reading.translate(_TO_HIRAGANA).replace("まいなす", "マイナス")
