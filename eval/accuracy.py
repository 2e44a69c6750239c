"""Word and character error rates between what was meant and what was heard."""

import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache

import jiwer

# Written without spaces between words, so only characters can be counted.
UNSPACED_LANGUAGES = ("ja", "zh", "cmn", "yue", "th", "lo", "km", "my")


@dataclass(frozen=True)
class Errors:
    edits: int
    length: int


def normalise(text: str, language: str) -> str:
    if language.split("-")[0] == "en":
        # Whisper's normaliser drops whatever is in brackets, but a voice reads it out.
        return str(_english()(text.translate(str.maketrans("()[]<>’", "      '")))).strip()
    # Whisper's basic normaliser would tear vowel signs off Indic letters, so filter by category.
    folded = unicodedata.normalize("NFKC", text).casefold()
    return " ".join("".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in folded).split())


def word_errors(meant: str, heard: str, language: str) -> Errors | None:
    if language.split("-")[0] in UNSPACED_LANGUAGES:
        return None
    return _errors(normalise(meant, language).split(), normalise(heard, language).split())


def character_errors(meant: str, heard: str, language: str) -> Errors:
    """Spaces do not count."""
    return _errors(*(list(normalise(text, language).replace(" ", "")) for text in (meant, heard)))


def pooled_rate(errors: Iterable[Errors | None]) -> float | None:
    """All edits over all reference units, which weighs a sentence by its length."""
    counted = [entry for entry in errors if entry is not None]
    length = sum(entry.length for entry in counted)
    return sum(entry.edits for entry in counted) / length if length else None


def _errors(meant: list[str], heard: list[str]) -> Errors:
    result = jiwer.process_words(" ".join(meant), " ".join(heard))
    return Errors(result.substitutions + result.deletions + result.insertions, len(meant))


@cache
def _english() -> Callable[[str], str]:
    from whisper_normalizer.english import EnglishTextNormalizer

    normaliser: Callable[[str], str] = EnglishTextNormalizer()
    return normaliser
