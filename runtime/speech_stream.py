"""One text on its way through an engine: normalised, cut into passages, spoken at its pace, with its pauses."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import numpy as np

from voxkiln.runtime.audio.samples import Audio, silence
from voxkiln.runtime.audio.stretching import sped_up
from voxkiln.runtime.engines import Engine, Line, Request
from voxkiln.runtime.errors import InputError, nothing_to_speak
from voxkiln.runtime.text.lexicon import Lexicon
from voxkiln.runtime.text.passages import blocks, passages


class SpeechStream:
    """A stream consumes its text, so call either `lines` or `audio`, and only once."""

    def __init__(self, engine: Engine[Any], request: Request[Any], text: Iterable[str], lexicon: Lexicon) -> None:
        texts = filter(str.strip, blocks(text))
        if not (opening := list(islice(texts, 2))):
            raise InputError("The text is empty. Give something to say.")
        self._engine, self._request = engine, replace(request, text=opening[0])
        normalise = engine.reader.normaliser(self._request, lexicon)
        self.passages = passages(chain(opening, texts), normalise, close=request.settings.normalise)
        if len(opening) == 1:
            # The whole text is checked before any speech, so that a server can still refuse it with a status.
            listed = list(self.passages)
            for later in filter(lambda passage: passage.text, listed[1:]):
                deque(engine.reader.read(replace(self._request, text=later.text)), 0)
            self.passages = iter(listed)

    def lines(self) -> Iterator[Line]:
        said = False
        for passage in self.passages:
            if passage.pause is not None:
                yield Line(f"[pause:{passage.pause:g}s]")
            for line in self._engine.reader.read(replace(self._request, text=passage.text)) if passage.text else ():
                said = True
                yield line
        if not said:
            raise nothing_to_speak(self._request.text)

    def audio(self) -> Iterator[Audio]:
        engine, rate = self._engine, self._engine.bundle.manifest.sample_rate
        speed, factor = engine.pace(self._request.speed)
        said, owed = False, None
        for passage in self.passages:
            owed = owed if passage.pause is None else (owed or 0) + passage.pause
            pieces = engine.stream(replace(self._request, text=passage.text, speed=speed)) if passage.text else iter(())
            for index, piece in enumerate(pieces if factor == 1 else sped_up(pieces, factor, rate)):
                if index == 0:
                    usual = said * self._request.settings.paragraph_pause / self._request.speed
                    piece = np.concatenate([silence(usual if owed is None else owed, rate), piece])
                said, owed = True, None
                yield piece
        if not said:
            raise nothing_to_speak(self._request.text)
        if owed:
            yield silence(owed, rate)
