"""Turn one text, which may arrive in pieces, into the passages that an engine is asked to say."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from voxkiln.runtime.engines import Engine, Request, family_of
from voxkiln.runtime.errors import InputError, nothing_to_speak, unknown
from voxkiln.runtime.text import ssml
from voxkiln.runtime.text.language_codes import without_region
from voxkiln.runtime.text.lexicon import Lexicon
from voxkiln.runtime.text.normaliser import Normaliser
from voxkiln.runtime.text.passages import Passage, PassageReader
from voxkiln.runtime.text.settling import BLOCK_CHARACTERS
from voxkiln.runtime.words.tokens import Excerpt


@dataclass(frozen=True)
class Utterance:
    """A passage, with the request that says it and the typed text that it came from."""

    passage: Passage
    request: Request[Any]
    typed: Excerpt


class TextReader:
    """Use up each iterator before the next call."""

    def __init__(self, engine: Engine[Any], request: Request[Any], lexicon: Lexicon) -> None:
        self._engine, self._lexicon = engine, lexicon
        # One request for each voice and language that the text asks for.
        self._requests: dict[tuple[str | None, str | None], Request[Any]] = {(None, None): request}
        self._passages = PassageReader(self._normaliser)
        # The start of the text, to just over a block of characters, without the space before it.
        self._opening = ""
        # The pieces that wait until the opening is complete, for a reader that needs it. None once they may go on.
        self._waiting: list[str] | None = []
        self._typed: deque[Excerpt] = deque()
        self._length = 0
        if not engine.reader.needs_opening(request):
            self._start()

    def feed(self, piece: str) -> Iterator[Utterance]:
        """The passages that this piece makes certain."""
        return self._utterances(self._taken(piece))

    def finish(self, piece: str = "") -> Iterator[Utterance]:
        """The passages that are left, once this last piece has ended the text."""

        def rest() -> Iterator[Passage]:
            yield from self._taken(piece)
            if not self._opening:
                raise InputError("The text is empty. Give something to say.")
            yield from self._passages.feed(self._start())
            yield from self._passages.finish()

        return self._utterances(rest())

    def nothing_to_speak(self) -> InputError:
        return nothing_to_speak(ssml.without_tags(self._opening))

    def _taken(self, piece: str) -> Iterator[Passage]:
        self._typed.append(Excerpt(self._length, piece))
        self._length += len(piece)
        self._opening += (piece if self._opening else piece.lstrip())[: BLOCK_CHARACTERS + 1 - len(self._opening)]
        if self._waiting is None:
            yield from self._passages.feed(piece)
        else:
            self._waiting.append(piece)
            if len(self._opening) > BLOCK_CHARACTERS:
                yield from self._passages.feed(self._start())

    def _start(self) -> str:
        """Choose how to read the text, unless that is done already. Returns the text that was waiting for it."""
        if self._waiting is None:
            return ""
        request = replace(self._requests[None, None], text=ssml.without_tags(self._opening[:BLOCK_CHARACTERS]))
        self._requests[None, None] = request
        self._usual_normaliser = self._engine.reader.normaliser(request, self._lexicon)
        waiting, self._waiting = "".join(self._waiting), None
        return waiting

    def _utterances(self, sentences: Iterable[Passage]) -> Iterator[Utterance]:
        engine, settings = self._engine, self._requests[None, None].settings
        slowest, fastest = family_of(engine.bundle).speeds
        # A passage with nothing but marks is of no use where marks get no time.
        useful = (each for each in sentences if each.text or each.pause is not None or engine.gives_durations)
        for passage in engine.reader.arranged(useful, settings):
            request = self._requests[passage.delivery.voice, passage.delivery.language]
            speed = min(max(slowest, request.speed * passage.delivery.rate), fastest)
            yield Utterance(passage, replace(request, text=passage.text, speed=speed), self._typed_for(passage))

    def _typed_for(self, passage: Passage) -> Excerpt:
        """The text before it is forgotten, so that an endless stream takes no more memory than a short one."""
        if not passage.text:
            return Excerpt(0, "")
        start, end, _ = passage.words.origin(0, len(passage.words))
        while len(self._typed) > 1 and self._typed[1].offset <= start:
            self._typed.popleft()
        parts = (piece[max(start, piece.offset) : max(end, piece.offset)] for piece in self._typed)
        return Excerpt(start, "".join(parts))

    def _normaliser(self, voice: str | None, language: str | None) -> Normaliser:
        if voice is None and language is None:
            return self._usual_normaliser
        reader, usual = self._engine.reader, self._requests[None, None]
        # A request's voice may be the path of a recording. A text must not be able to name a file.
        if voice is not None and voice not in reader.voices:
            raise unknown("voice", voice, reader.voices)
        # A voice with a language of its own speaks that, whatever was asked for the rest of the text.
        code = None if voice and reader.about(voice).language else usual.language
        # The region of xml:lang gives way to the accent that was chosen, since documents carry en-US by habit.
        own = code or (reader.language_of(voice or usual.voice) if reader.about(reader.voices[0]).language else "")
        code = language if language and without_region(language) != without_region(own) else code
        # A voice stays the same across languages, which for a model that invents its voice takes the same state.
        carried = next((each.carried for (name, _), each in self._requests.items() if name == voice), {})
        opening = ssml.without_tags(self._opening[:BLOCK_CHARACTERS])
        request = replace(usual, text=opening, voice=voice or usual.voice, language=code, carried=carried)
        self._requests[voice, language] = request
        return reader.normaliser(request, self._lexicon)
