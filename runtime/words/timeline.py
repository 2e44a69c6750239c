"""The times of one passage's words and marks. They are worked out when they are first asked for, and not before."""

import threading
import unicodedata
from collections import deque
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import groupby

from voxkiln.runtime.text.passages import Passage
from voxkiln.runtime.words import Mark, Phoneme, Timing, Word
from voxkiln.runtime.words.matching import STRESS, TONES, WordMatcher
from voxkiln.runtime.words.tokens import Token

# A symbol, with the seconds at which it starts and ends.
_Timed = tuple[str, float, float]


class Timeline:
    def __init__(self, passage: Passage, tokens: Callable[[], list[Token]], read_alone: Callable[[str], str]) -> None:
        """`read_alone` gives the symbols of a token's normalised words."""
        self._find_tokens, self._read_alone = tokens, read_alone
        self._unplaced = deque(passage.marks)
        self._starts_paragraph = not passage.continues
        self._sentences: deque[tuple[str, list[float]]] = deque()
        self._words: list[Word] = []
        self._marks: list[Mark] = []
        self._next_token = 0
        # One thread may read a piece's words while another makes the next piece.
        self._lock = threading.Lock()

    def add(self, symbols: str, edges: list[float]) -> None:
        """`edges` has the second at which each symbol starts, and then the one at which the last ends."""
        self._sentences.append((symbols, edges))

    def between(self, start: float, end: float) -> Timing:
        """What starts in this stretch of the speech. Every sentence that starts before its end has been added."""
        with self._lock:
            while self._sentences:
                self._place(*self._sentences.popleft())
            words = tuple(word for word in self._words if start <= word.start < end)
            return Timing(words, tuple(mark for mark in self._marks if start <= mark.time < end))

    def left_over(self, time: float) -> Timing:
        """The marks that no word followed, once the whole passage has been added."""
        self.between(0, 0)
        return Timing((), tuple(Mark(mark.name, time) for mark in self._unplaced))

    @cached_property
    def _tokens(self) -> list[Token]:
        return self._find_tokens()

    @cached_property
    def _matcher(self) -> WordMatcher:
        return WordMatcher(self._read_alone(token.said) for token in self._tokens)

    def _place(self, symbols: str, edges: list[float]) -> None:
        owned = zip(self._matcher.owners(symbols), zip(symbols, edges, edges[1:], strict=False), strict=True)
        for number, run in groupby((pair for pair in owned if pair[0] is not None), lambda pair: pair[0]):
            # A token that is long enough to be cut between two runs of the model is given once, with the first run.
            if number is None or number < self._next_token:
                continue
            token, phonemes = self._tokens[number], _phonemes(timed for _, timed in run)
            start, end, self._next_token = phonemes[0].start, phonemes[-1].end, number + 1
            self._words.append(
                Word(token.text, start, end, token.span, phonemes, token.caption, self._starts_paragraph)
            )
            self._starts_paragraph = False
            while self._unplaced and self._unplaced[0].offset < token.span[1]:
                self._marks.append(Mark(self._unplaced.popleft().name, start))


def _phonemes(symbols: Iterable[_Timed]) -> tuple[Phoneme, ...]:
    """A stress mark joins the sound after it. A mark of length, tone or quality joins the sound before it."""
    phonemes: list[Phoneme] = []
    for symbol, start, end in symbols:
        modifies = symbol not in STRESS and (symbol in TONES or unicodedata.category(symbol) in ("Mn", "Sk", "Lm"))
        # Kokoro writes a faint vowel as a modifier letter.
        if phonemes and (phonemes[-1].symbol[-1] in STRESS or (modifies and symbol != "ᵊ")):
            phonemes[-1] = Phoneme(phonemes[-1].symbol + symbol, phonemes[-1].start, end)
        else:
            phonemes.append(Phoneme(symbol, start, end))
    return tuple(phonemes)
