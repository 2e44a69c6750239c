"""One text on its way through an engine: normalised, cut into passages, spoken at its pace, with its pauses."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from voxkiln.runtime.audio.samples import Audio, silence
from voxkiln.runtime.audio.stretching import sped_up
from voxkiln.runtime.engines import Engine, Line, Request, family_of
from voxkiln.runtime.errors import InputError, nothing_to_speak, unknown
from voxkiln.runtime.text import ssml
from voxkiln.runtime.text.language_codes import without_region
from voxkiln.runtime.text.lexicon import Lexicon
from voxkiln.runtime.text.normaliser import Normaliser
from voxkiln.runtime.text.passages import Passage, passages
from voxkiln.runtime.text.settling import BLOCK_CHARACTERS


class SpeechStream:
    """A stream consumes its text, so call either `lines` or `audio`, and only once."""

    def __init__(self, engine: Engine[Any], request: Request[Any], text: Iterable[str], lexicon: Lexicon) -> None:
        pieces = iter(text)
        opening = _opening(pieces)
        if not opening.strip():
            raise InputError("The text is empty. Give something to say.")
        self._engine, self._lexicon = engine, lexicon
        self._request = replace(request, text=ssml.without_tags(opening.lstrip()[:BLOCK_CHARACTERS]))
        # One request for each voice and language that the text asks for.
        self._requests: dict[tuple[str | None, str | None], Request[Any]] = {(None, None): self._request}
        self._usual_normaliser = engine.reader.normaliser(self._request, lexicon)
        self.passages = engine.reader.arranged(passages(chain([opening], pieces), self._normaliser), request.settings)
        if len(opening.lstrip()) <= BLOCK_CHARACTERS:
            # The whole text is checked before any speech, so that a server can still refuse it with a status.
            listed = list(self.passages)
            for later in filter(lambda passage: passage.text, listed[1:]):
                deque(engine.reader.read(self._request_for(later)), 0)
            self.passages = iter(listed)

    def lines(self) -> Iterator[Line]:
        said = False
        for passage in self.passages:
            if passage.pause is not None:
                yield Line(f"[pause:{passage.pause:g}s]")
            for line in self._engine.reader.read(self._request_for(passage)) if passage.text else ():
                said = True
                yield line
        if not said:
            raise nothing_to_speak(self._request.text)

    def audio(self) -> Iterator[Audio]:
        engine, rate = self._engine, self._engine.bundle.manifest.sample_rate
        said, owed = False, None
        for passage in self.passages:
            owed = owed if passage.pause is None else (owed or 0) + passage.pause
            request = self._request_for(passage)
            speed, factor = engine.pace(request.speed)
            pieces = engine.stream(replace(request, speed=speed)) if passage.text else iter(())
            for index, piece in enumerate(pieces if factor == 1 else sped_up(pieces, factor, rate)):
                if index == 0:
                    usual = (said and not passage.continues) * request.settings.paragraph_pause / request.speed
                    piece = np.concatenate([silence(usual if owed is None else owed, rate), piece])
                said, owed = True, None
                yield piece
        if not said:
            raise nothing_to_speak(self._request.text)
        if owed:
            yield silence(owed, rate)

    def _request_for(self, passage: Passage) -> Request[Any]:
        delivery, (slowest, fastest) = passage.delivery, family_of(self._engine.bundle).speeds
        speed = min(max(slowest, self._request.speed * delivery.rate), fastest)
        return replace(self._requests[delivery.voice, delivery.language], text=passage.text, speed=speed)

    def _normaliser(self, voice: str | None, language: str | None) -> Normaliser:
        if voice is None and language is None:
            return self._usual_normaliser
        reader, usual = self._engine.reader, self._request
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
        request = replace(usual, voice=voice or usual.voice, language=code, carried=carried)
        self._requests[voice, language] = request
        return reader.normaliser(request, self._lexicon)


def _opening(pieces: Iterator[str]) -> str:
    """The whole text if it is short, and otherwise its first pieces, to over a block of characters."""
    taken, size = [], 0
    for piece in pieces:
        taken.append(piece)
        size += len(piece if size else piece.lstrip())
        if size > BLOCK_CHARACTERS:
            break
    return "".join(taken)
