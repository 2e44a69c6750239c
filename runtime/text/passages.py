"""A text of any length as passages to speak and pauses between them, read only as far as it is settled."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache

from voxkiln.runtime.errors import InputError
from voxkiln.runtime.text import inline, ssml
from voxkiln.runtime.text.normaliser import Normaliser
from voxkiln.runtime.text.settling import BLOCK_CHARACTERS, Settled, Settler, strongest_break
from voxkiln.runtime.text.splitting import NORMALISED_SENTENCE_END, PROSE_SENTENCE_END, full_stop
from voxkiln.runtime.text.ssml import Delivery, PlacedMark
from voxkiln.runtime.text.traced import Traced

# A voice babbles on a short sentence without a full stop, so a sentence of up to this many characters gets one.
SHORT_SENTENCE = 30
# The normaliser for a voice and a language, of which None means the one that was asked for the whole text.
NormaliserFor = Callable[[str | None, str | None], Normaliser]


@dataclass(frozen=True)
class Passage:
    words: Traced
    # Seconds of silence before it that the text asks for. None is the usual gap.
    pause: float | None = None
    # Whether it goes on with the paragraph of the passage before it.
    continues: bool = False
    delivery: Delivery = Delivery()  # noqa: RUF009
    marks: tuple[PlacedMark, ...] = ()

    @property
    def text(self) -> str:
        return self.words.text


class PassageReader:
    """Takes a text in pieces, and gives each sentence once no later text can change its words.

    The passages are the same wherever the pieces were cut. A heading, a list item and a table are settled at their
    end, and SSML only when it is complete. Use up each iterator before the next call.
    """

    def __init__(self, normaliser_for: NormaliserFor, most: int = BLOCK_CHARACTERS) -> None:
        self._normaliser_for, self._most = cache(normaliser_for), most
        self._settler = Settler(self._ends_sentence, most)
        # The text so far, while it is SSML or may be. None once it is known not to be.
        self._document: list[str] | None = []
        self._taken, self._is_ssml, self._is_finished = 0, False, False
        self._pause: float | None = None
        self._continues = False

    @property
    def settled(self) -> int:
        """How many characters of the text have been read for good."""
        return self._taken if self._is_finished else self._settler.settled

    def feed(self, piece: str) -> Iterator[Passage]:
        self._taken += len(piece)
        if self._document is not None:
            self._document.append(piece)
            if not self._is_ssml:
                piece = "".join(self._document)
                self._is_ssml = bool(ssml.START.match(piece))
                self._document = [piece] if self._is_ssml or ssml.UNDECIDED.fullmatch(piece) else None
        if self._is_ssml and self._taken > ssml.LONGEST_DOCUMENT:
            raise ssml.too_long()
        for settled in self._settler.feed(piece) if self._document is None else ():
            yield from self._of_prose(settled)

    def finish(self) -> Iterator[Passage]:
        """If the text ends with a pause, the last passage has that pause and no text."""
        held = "".join(self._document or ())
        if self._is_ssml:
            for stretch in ssml.stretches(held):
                yield from self._of_ssml(stretch)
        else:
            for settled in (*self._settler.feed(held), self._settler.finish()):
                yield from self._of_prose(settled)
        self._is_finished = True
        if self._pause:
            yield Passage(Traced(), self._pause)

    def _of_prose(self, settled: Settled) -> Iterator[Passage]:
        self._continues &= settled.continues
        for index, paragraph in enumerate(self._normaliser_for(None, None).paragraphs(settled.text)):
            self._continues &= index == 0
            yield from self._between_pauses(paragraph, Delivery())

    def _of_ssml(self, stretch: ssml.Stretch) -> Iterator[Passage]:
        text, delivery, start = Traced.joined(stretch.parts), stretch.delivery, 0
        self._continues &= stretch.continues
        if stretch.pause is not None:
            self._add_pause(stretch.pause)
        marks = deque(stretch.marks)
        while start < len(text):
            rest = text.text[start : start + self._most + 1]
            end = start + (strongest_break(rest[:-1]) if len(rest) > self._most else len(rest))
            words = self._normaliser_for(delivery.voice, delivery.language).paragraph(text[start:end])
            for passage in self._between_pauses(words, delivery):
                own = []
                while marks and marks[0].offset < passage.words.origins[-1].end:
                    own.append(marks.popleft())
                yield replace(passage, marks=tuple(own))
            start = end
        if marks:
            # No word of this stretch follows these marks, so they are a passage of their own.
            yield Passage(Traced(), self._pause, self._continues, marks=tuple(marks))
            self._pause = None

    def _between_pauses(self, paragraph: Traced, delivery: Delivery) -> Iterator[Passage]:
        lengths = [*inline.PAUSE.findall(paragraph.text), None]
        for part, length in zip(paragraph.split(inline.PAUSE), lengths, strict=True):
            if words := part.strip():
                if self._normaliser_for(delivery.voice, delivery.language).enabled and _ends_shortly(words.text):
                    words = words.followed_by(full_stop(words.text))
                yield Passage(words, self._pause, self._continues, delivery)
                self._pause, self._continues = None, True
            if length is not None:
                self._add_pause(inline.pause_seconds(length))

    def _add_pause(self, seconds: float) -> None:
        self._pause = (self._pause or 0) + seconds
        if self._pause > inline.LONGEST_PAUSE:
            raise InputError(f"A pause lasts at most {inline.LONGEST_PAUSE:.0f} s. Shorten it.")

    def _ends_sentence(self, words: str, stop: int) -> bool:
        normaliser = self._normaliser_for(None, None)
        if normaliser.lexicon and normaliser.lexicon.may_continue(words[: stop + 1]):
            return False
        if words[stop] != ".":
            return True
        # The dot of an abbreviation or an ordinal goes into that span's words.
        said = normaliser.paragraph(Traced.typed(words))
        kept = next((index for index, origin in enumerate(said.origins) if origin == (stop, stop + 1, "")), None)
        sentence_end = NORMALISED_SENTENCE_END if normaliser.enabled else PROSE_SENTENCE_END
        return kept is not None and bool(sentence_end.match(re.sub("[*_]", " ", said.text), kept))


def _ends_shortly(text: str) -> bool:
    return len(text) <= SHORT_SENTENCE or bool(NORMALISED_SENTENCE_END.search(text, len(text) - SHORT_SENTENCE))


def as_paragraphs(sentences: Iterable[Passage]) -> Iterator[Passage]:
    """Join the passages that are spoken in one go, up to the size of a block."""
    run: list[Passage] = []
    size = 0
    for passage in sentences:
        goes_on = (
            bool(run and run[-1].text)
            and passage.continues
            and passage.pause is None
            and passage.delivery == run[0].delivery
        )
        if run and not (goes_on and size + len(passage.text) <= BLOCK_CHARACTERS):
            yield _joined(run)
            run, size, passage = [], 0, replace(passage, continues=passage.continues and not goes_on)
        run.append(passage)
        size += len(passage.text)
    if run:
        yield _joined(run)


def _joined(run: list[Passage]) -> Passage:
    # Chinese and Japanese have no space between sentences.
    spaced = [each.words.followed_by("" if each.text[-1] in "。！？」』）" else " ") for each in run[:-1]]
    return replace(run[0], words=Traced.joined([*spaced, run[-1].words]))
