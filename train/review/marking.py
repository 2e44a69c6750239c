"""Whether a text and what Whisper heard differ, and in which words. Both keep the form in which they were written."""

from difflib import SequenceMatcher
from typing import NamedTuple

import regex

from voxkiln.eval.text.accuracy import character_errors

# A word with the spaces after it. In scripts that have no spaces, each character counts as a word.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_WORD = regex.compile(rf"[{_UNSPACED}]\s*|[^\s{_UNSPACED}]+\s*")
_NOT_A_LETTER = regex.compile(r"[^\p{L}\p{M}\p{N}]")
# Comparing takes quadratic time, and no clip has this many words.
MOST_WORDS = 1000
# Whisper's own errors stay well below this share of a clip's characters.
LARGEST_CHARACTER_ERROR = 0.2


class Span(NamedTuple):
    text: str
    heard: str
    differs: bool


def disagreement(text: str, heard: str, language: str) -> str | None:
    """The detail of a doubt about the transcript, if the two differ by more than Whisper's own errors."""
    errors = character_errors(text, heard, language)
    return quoted(heard) if errors.edits > max(3, LARGEST_CHARACTER_ERROR * errors.length) else None


def quoted(heard: str | None) -> str:
    return f"Whisper heard {heard!r}"


def compared(text: str, heard: str, language: str | None) -> list[Span]:
    """Spans that join up to both texts. With a language, two spellings of one sound, as 12 and twelve, are the same."""
    words = [_WORD.findall(each) for each in (text, heard)]
    if max(map(len, words)) > MOST_WORDS:
        return [Span(text, heard, differs=False)]
    written, said = ([_letters(word) for word in each] for each in words)
    spans = []
    for _, start, end, heard_start, heard_end in SequenceMatcher(None, written, said, autojunk=False).get_opcodes():
        ours, theirs = "".join(words[0][start:end]), "".join(words[1][heard_start:heard_end])
        differs = _letters(ours) != _letters(theirs)
        if differs and language and ours and theirs:
            differs = character_errors(ours, theirs, language).edits > 0
        spans.append(Span(ours, theirs, differs))
    return spans


def _letters(text: str) -> str:
    return str(_NOT_A_LETTER.sub("", text.casefold()))
