"""Word and character errors between what was meant and what was heard."""

from collections.abc import Iterable
from typing import NamedTuple

from voxkiln.eval.scores import AlignedSpan, Errors
from voxkiln.eval.text.languages import SCORED_BY_CHARACTER, base_language
from voxkiln.eval.text.normalisation import normalise_pair


class _Units(NamedTuple):
    meant: list[str]
    heard: list[str]


def word_errors(meant: str, heard: str, language: str) -> Errors | None:
    return None if base_language(language) in SCORED_BY_CHARACTER else _errors(_words(meant, heard, language))


def character_errors(meant: str, heard: str, language: str) -> Errors:
    """Spaces do not count. Korean is counted in syllables, and Japanese in kana."""
    return _errors(_characters(meant, heard, language))


def pooled_rate(errors: Iterable[Errors | None]) -> float | None:
    """All edits over all reference units, which weighs a sentence by its length."""
    counted = [entry for entry in errors if entry is not None]
    length = sum(entry.length for entry in counted)
    return sum(entry.edits for entry in counted) / length if length else None


def differences(meant: str, heard: str, language: str) -> list[AlignedSpan]:
    """The two normalised texts, aligned, in the units that the language is judged by."""
    by_character = base_language(language) in SCORED_BY_CHARACTER
    units = (_characters if by_character else _words)(meant, heard, language)
    join = "".join if by_character else " ".join
    return [AlignedSpan(meant=join(left), heard=join(right)) for left, right in _aligned(units)]


def _words(meant: str, heard: str, language: str) -> _Units:
    return _Units(*(text.split() for text in normalise_pair(meant, heard, language)))


def _characters(meant: str, heard: str, language: str) -> _Units:
    return _Units(*(list("".join(words)) for words in _words(meant, heard, language)))


def _errors(units: _Units) -> Errors:
    edits = sum(max(len(left), len(right)) for left, right in _aligned(units) if left != right)
    return Errors(edits=edits, length=len(units.meant))


def _aligned(units: _Units) -> list[_Units]:
    import jiwer

    (chunks,) = jiwer.process_words(" ".join(units.meant), " ".join(units.heard)).alignments
    return [
        _Units(
            units.meant[chunk.ref_start_idx : chunk.ref_end_idx], units.heard[chunk.hyp_start_idx : chunk.hyp_end_idx]
        )
        for chunk in chunks
    ]
