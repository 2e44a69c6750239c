"""Give letters, digits, spaces and line ends their standard forms, and join a word that a line's end divided."""

import re
import unicodedata

from voxkiln.runtime.text.traced import Traced

_SMALL_CAPITALS = "ᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘꞯǫʀꜱᴛᴜᴠᴡʏᴢғ"
SMALL_CAPITALS = dict(zip(_SMALL_CAPITALS, "abcdefghijklmnopqqrstuvwyzf", strict=True))
_LOWER = "a-zß-öø-ÿąćęłńśźżа-яё"
# After these the hyphen belongs to the word, and before the last three it stands for a word that was left out.
_FIRST_HALVES = "[Ww]ell|[Ss]elf|[Hh]alf|[Nn]on|(?:[Tt]wen|[Tt]hir|[Ff]or|[Ff]if|[Ss]ix|[Ss]even|[Ee]igh|[Nn]ine)ty"
# Each is a pattern and its replacement, in order. The web page applies them too.
REPLACEMENTS = (
    ("\r\n?|[\x85\u2028]", "\n"),
    ("\x00", " "),
    ("\u2029", "\n\n"),
    ("[\u2010\u2011]", "-"),
    (rf"(?<=[{_LOWER}])\xad[^\S\n]?\n[^\S\n]{{0,20}}(?=[{_LOWER}])", ""),
    # A soft hyphen, a zero-width space, a word joiner, a byte order mark. Persian's and Hindi's joiners are spelling.
    ("[\xad\u200b\u2060\ufeff]", ""),
    (r"[^\S\n]{2,}|[^\S\n ]", " "),
)
DIVIDED_WORD = re.compile(rf"((?<![A-Za-z])(?:{_FIRST_HALVES}))?(?<=[A-Z{_LOWER}][{_LOWER}])- ?\n ?(?=[{_LOWER}])")
SUSPENDED = re.compile("(?:and|or|und|oder) ")
# Ligatures, full-width letters and digits, half-width kana, and the mathematical letters of social media.
STYLED = re.compile("[\ufb00-\ufb06０-９Ａ-Ｚａ-ｚ\uff66-\uff9f\U0001d400-\U0001d7ff][\uff9e\uff9f]?")
_OTHER_DIGIT = re.compile(r"[^\D0-9]")
_WORD = re.compile(r"\S+")


def tidied(text: Traced) -> Traced:
    for pattern, replacement in REPLACEMENTS:
        text = text.sub(re.compile(pattern), replacement)
    text = text.sub(DIVIDED_WORD, _joint)
    if text.text.isascii():
        return text
    text = text.sub(STYLED, lambda letter: unicodedata.normalize("NFKC", letter[0]))
    text = text.sub(_OTHER_DIGIT, lambda digit: str(int(digit[0])))
    return text.sub(_WORD, lambda word: unicodedata.normalize("NFC", word[0]))


def _joint(division: re.Match[str]) -> str:
    if SUSPENDED.match(division.string, division.end()):
        return division[0]
    return f"{division[1]}-" if division[1] else ""
