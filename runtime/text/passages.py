"""A text of any length as passages to speak and pauses between them, read only as far as it is spoken."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from voxkiln.runtime.errors import InputError
from voxkiln.runtime.text import inline
from voxkiln.runtime.text.splitting import CLAUSE_END, PARAGRAPH_END, PROSE_SENTENCE_END, WORD_END, closed

BLOCK_CHARACTERS = 8000
# A voice babbles on a short sentence without a full stop, so a sentence of up to this many characters gets one.
SHORT_SENTENCE = 30


@dataclass(frozen=True)
class Passage:
    text: str
    # Seconds of silence before it that the text asks for. None is the usual gap.
    pause: float | None


def blocks(pieces: Iterable[str], most: int = BLOCK_CHARACTERS) -> Iterator[str]:
    """The same text, cut at its strongest breaks into blocks of a bounded size."""
    held = ""
    for piece in pieces:
        for start in range(0, len(piece), most):
            held += piece[start : start + most]
            while len(held) > most:
                cut = _last_break(held[:most])
                yield held[:cut]
                held = held[cut:]
    yield held


def _last_break(text: str) -> int:
    # Do not break inside inline phonemes or a link that continues past the block's end.
    opened = text.rfind("[", -inline.LONGEST_PHONEMES)
    text = text[:opened].rstrip("[") or text if opened > max(len(text) // 2, text.rfind("]")) else text
    for pattern in (PARAGRAPH_END, PROSE_SENTENCE_END, CLAUSE_END, WORD_END):
        if ends := [match.end() for match in pattern.finditer(text, len(text) // 4)]:
            return ends[-1]
    return len(text)


def _ends_shortly(text: str) -> bool:
    return len(text) <= SHORT_SENTENCE or bool(PROSE_SENTENCE_END.search(text, len(text) - SHORT_SENTENCE))


def passages(texts: Iterable[str], normalise: Callable[[str], str], *, close: bool) -> Iterator[Passage]:
    """If the text ends with a pause, the last passage has that pause and no text."""
    pause: float | None = None
    for text in texts:
        for paragraph in PARAGRAPH_END.split(normalise(text)):
            parts = inline.PAUSE.split(paragraph)
            for index, part in enumerate(parts):
                if index % 2:
                    if (pause := (pause or 0) + inline.pause_seconds(part)) > inline.LONGEST_PAUSE:
                        raise InputError(f"A pause lasts at most {inline.LONGEST_PAUSE:.0f} s. Shorten it.")
                elif words := part.strip():
                    yield Passage(closed(words) if close and _ends_shortly(words) else words, pause)
                    pause = None
    if pause:
        yield Passage("", pause)
