"""Turn a chat message into something worth saying aloud."""

import re

from voxkiln.runtime.text.normaliser import plain
from voxkiln.runtime.text.traced import Traced

# What to say for a code block and for a link.
_PLACEHOLDERS = {"ko": ("코드", "링크"), "ja": ("コード", "リンク"), "en": ("code", "link")}
_CODE_BLOCK = re.compile(r"```.*?```", re.DOTALL)
_LINK = re.compile(r"(?:https?://|(?<![A-Za-z])www\.(?=[A-Za-z0-9]))[!-~]+")
# Spoilers, then mentions, custom emoji and time stamps as Discord writes them.
_HIDDEN = re.compile(r"\|\|.+?\|\||<(?:@[!&]?|#)\d+>|<a?:\w+:\d+>|<t:-?\d+(?::\w)?>")
# Discord's small print, and the sign before a name.
_SIGNS = re.compile(r"^[ \t]*-#[ \t]|(?<!\w)@", re.MULTILINE)
_REPEATED_MARK = re.compile(r"([.,!?~。、！？～…])\1{2,}")
_SPACES = re.compile(r"[ \t]+")

_JAMO_RUN = re.compile("[ㄱ-ㅣ]+")
_JAMO_WORDS = {
    "ㅇㅋ": "오케이", "ㄱㄱ": "고고", "ㄹㅇ": "리얼", "ㅇㅇ": "응응", "ㄴㄴ": "노노", "ㄱㅅ": "감사", "ㅈㅅ": "죄송",
    "ㅊㅋ": "축하", "ㅅㄱ": "수고", "ㅎㅇ": "하이", "ㅂㅂ": "바이바이", "ㅂㅇ": "바이", "ㅇㅈ": "인정", "ㄷㄷ": "덜덜",
    "ㄱㅊ": "괜찮아", "ㅁㄹ": "몰라", "ㅇㄷ": "어디", "ㄱㄷ": "기다려", "ㅎㅇㅌ": "화이팅", "ㅉㅉ": "쯧쯧",
}  # fmt: skip
_JAMO_PART = re.compile("|".join([*sorted(_JAMO_WORDS, key=len, reverse=True), "ㅋ+", "ㅎ+"]))
_LAUGHS = {"ㅋ": "크", "ㅎ": "흐"}
_LATIN_WORDS = {"gg": "지지", "ok": "오케이", "lol": "크크", "omg": "오마이갓"}
_LATIN_WORD = re.compile(rf"(?<![a-z])(?:{'|'.join(_LATIN_WORDS)})(?![a-z])", re.IGNORECASE | re.ASCII)
_JAPANESE_LAUGH = re.compile(r"(?<![A-Za-zｗＷ])[wWｗＷ]{2,}(?![A-Za-z])|(?<=[ぁ-ヿ一-鿿])[wｗ](?!\w)")


def without_markup(text: str) -> str:
    """The text without markup, for detecting its language."""
    return _replace_markup(Traced.typed(text), "", "").text


def clean_chat(text: Traced, language: str) -> Traced:
    text = _replace_markup(text, *_PLACEHOLDERS.get(language, _PLACEHOLDERS["en"]))
    if language == "ko":
        text = text.sub(_JAMO_RUN, lambda run: f" {' '.join(map(_spell_jamo, _JAMO_PART.findall(run[0])))} ")
        text = text.sub(_LATIN_WORD, lambda word: _LATIN_WORDS[word[0].lower()])
    elif language == "ja":
        text = text.sub(_JAPANESE_LAUGH, "")
    return text.sub(_REPEATED_MARK, lambda marks: marks[1]).sub(_SPACES, " ").strip()


def _replace_markup(text: Traced, code: str, link: str) -> Traced:
    text = text.sub(_CODE_BLOCK, f" {code} ", "code").sub(_HIDDEN, " ").sub(_SIGNS, "")
    return plain(text).sub(_LINK, f" {link} ", "address")


def _spell_jamo(part: str) -> str:
    return _JAMO_WORDS.get(part) or _LAUGHS[part[0]] * min(len(part), 3)
