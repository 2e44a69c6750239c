"""What a text may hold besides words: phonemes, and pauses."""

import re
from collections.abc import Callable, Collection, Iterator

from voxkiln.runtime.errors import InputError, Unspeakable, name_characters
from voxkiln.runtime.text.traced import Edit, Traced

LONGEST_PHONEMES, LONGEST_PAUSE = 2000, 60.0
# Chat answers cite as [[1]](address).
PHONEMES = re.compile(rf"\[\[(?=[^\[\]]{{0,20}}?[^\W\d_])([^\[\]]{{1,{LONGEST_PHONEMES}}})\]\](?!\()")
# Wikis, shell scripts and code have double brackets too. They hold phonemes if they have one of the IPA's own letters,
# if they are between slashes, or if they are typed as in [[h'aI]], [[su:n]] and [[kAk]].
_IPA_LETTER = "[\u0250-\u02ff\u1d00-\u1dbfæðŋθ↓↗↘]"
TRUE_PHONEMES = re.compile(
    rf"^(?:.*{_IPA_LETTER}.*| */(.+)/ *| *[a-z]{{1,2}}[AIOQWY][a-z]{{0,2}} *"
    r"|(?! *(?:[A-Z][a-z]{2}|[dl]'[a-z]{3}))(?=.*(?:['’][aeiouAIOQWY]|[aeiou]:(?! )))[A-Za-z:'’,.!? ]*(?<!['’])$)$",
    re.DOTALL,
)
DOUBLE_BRACKETS = re.compile(rf"\[{{2,}}([^\[\]]{{0,{LONGEST_PHONEMES}}})\]{{2,}}|\[{{2,}}")
PAUSE = re.compile(r"\[[Pp]ause:([^\[\]]{0,20})\]")
# An address can have accents or another script, but hardly the IPA's own letters.
LINK = re.compile(rf"\[[^\[\]\n]{{1,200}}\]\(/(?=[^/]{{0,400}}{_IPA_LETTER})([^/()\[\]\n]{{1,400}})/\)")
_LENGTH = re.compile(r"\s*(\d+\.?\d*|\.\d+)\s*(ms|s|)\s*")
_AS_TYPED = str.maketrans("g'’:", "ɡˈˈː", "\u0361\u035c\u203f")
_STRESS, _VOWELS = "ˈˌ", "aeiouyæɐɑɒɔəɚɛɜɪʊʌøœᵻAIOQWY"
# Placeholder words replace inline phonemes, so that neighbours such as "the", "a" or "'s" are read in context.
_BEFORE_CONSONANT, _BEFORE_VOWEL = "kik", "akik"
_AFTER = {"szʃʒʧʤ": "kiss", "ptkfθ": "kik"}
_AFTER_VOICED = "kim"


def links_as_blocks(text: Traced) -> Traced:
    """Turn `[kiln](/kˈɪln/)` into `[[kˈɪln]]`."""
    return text.sub(LINK, lambda link: f"[[{link[1]}]]", "phonemes")


def without_false_phonemes(text: Traced) -> Traced:
    """Leave double brackets only around phonemes."""

    def edits() -> Iterator[Edit]:
        for found in DOUBLE_BRACKETS.finditer(text.text):
            if found[1] is None:
                yield Edit(*found.span(), "[")
            elif phonemes := TRUE_PHONEMES.match(found[1]):
                yield Edit(*found.span(), f"[[{phonemes[1] or found[1]}]]", "phonemes")
            else:
                end = found.start(1) + len(found[1].rstrip())
                yield from (Edit(found.start(), found.start(1), " "), Edit(end, found.end(), ""))

    return text.edited(edits())


def pause_seconds(length: str) -> float:
    if not (parts := _LENGTH.fullmatch(length)):
        raise InputError(f"[pause:{length}] gives no length. Write it as [pause:0.5s] or [pause:500ms].")
    return float(parts[1]) / (1000 if parts[2] == "ms" else 1)


def as_ipa(typed: str) -> str:
    """Replace keyboard letters such as g and : with their IPA forms, and remove ties."""
    return " ".join(typed.translate(_AS_TYPED).split())


def require_known(symbols: str, known: Collection[str], typed: str) -> str:
    """Refuse phonemes that the voice lacks. Typed phonemes are deliberate, so no similar sound is substituted."""
    if absent := [symbol for symbol in dict.fromkeys(symbols) if symbol not in known and symbol != " "]:
        raise Unspeakable(
            f"This voice lacks the phoneme {name_characters(absent)} in /{typed.strip()[:40]}/. Use another.",
            command_line=" `voxkiln say --show` prints the phonemes that it has for a word.",
        )
    return symbols


def no_phonemes(reader: str, typed: str) -> Unspeakable:
    return Unspeakable(f"{reader} takes no phonemes, such as /{typed.strip()[:40]}/. Respell the word in letters.")


def spliced(text: str, read: Callable[[str], str], own: Callable[[str], str], *, in_context: bool) -> str:
    """The text's symbols: `read` converts the words, and `own` converts the inline phonemes between them."""
    parts = PHONEMES.split(text)
    if len(parts) == 1:
        return read(text)
    parts[1::2] = blocks = [own(block) for block in parts[1::2]]
    for index, (before, after) in enumerate(zip(["", *blocks], [*blocks, ""], strict=True)):
        words = parts[2 * index]
        if in_context:
            parts[2 * index] = between(before, words, after, read)
        else:
            marks = words[: len(words) - len(words.lstrip(".,;:!?"))]
            inner = read(words) if any(map(str.isalnum, words)) else ""
            parts[2 * index] = f"{marks} {inner} "
    return re.sub(" {2,}", " ", "".join(parts)).strip(" ")


def between(before: str, words: str, after: str, read: Callable[[str], str]) -> str:
    """The symbols of `words`, where the symbols `before` and `after` lie on either side."""
    left = next((word for ends, word in _AFTER.items() if before[-1:] in ends), _AFTER_VOICED) if before else ""
    right = (_BEFORE_VOWEL if after.lstrip(_STRESS)[:1] in _VOWELS else _BEFORE_CONSONANT) if after else ""
    gap = " " if left and not words.startswith(("'", "’", " ")) and words[:1].isalnum() else ""
    # The placeholder word is capitalised so that it can start a sentence.
    symbols = read(f"{left}{gap}{words}{' ' if right else ''}{right.capitalize()}")
    symbols = _without(symbols, read(left)) if left else symbols
    return _without(symbols[::-1], read(right)[::-1])[::-1] if right else symbols


def _without(symbols: str, word: str) -> str:
    """Remove `word` from the start of `symbols` by its number of sounds, since context changes the sounds."""
    count = sum(symbol.isalpha() and symbol not in f"{_STRESS}ː" for symbol in word)
    return re.sub(rf"^(?:[{_STRESS}ː]*[^{_STRESS}ː]){{{count}}}[{_STRESS}ː]*", "", symbols, count=1)
