"""One text on its way through an engine. It can be given whole, as an iterable, or a piece at a time."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from voxkiln.runtime.audio.loudness import amplified, loudness
from voxkiln.runtime.audio.samples import Audio, fault_in
from voxkiln.runtime.audio.speech import Speech
from voxkiln.runtime.engines import Engine, Line, Request
from voxkiln.runtime.errors import InputError, ModelFault
from voxkiln.runtime.speaking.levels import VoiceLevels
from voxkiln.runtime.speaking.reading import TextReader, Utterance
from voxkiln.runtime.speaking.voicing import Voicer
from voxkiln.runtime.text.lexicon import Lexicon
from voxkiln.runtime.text.settling import BLOCK_CHARACTERS

# More gain than this would only turn a broken voice's faint noise into loud noise.
MOST_GAIN_DB = 30
# The default settings for speech that is heard while it is being made.
STREAMED: dict[str, Any] = {"whole_sentences": False}


class SpeechStream:
    """A stream is for one text. Use up each iterator before the next call."""

    def __init__(self, engine: Engine[Any], request: Request[Any], lexicon: Lexicon, levels: VoiceLevels) -> None:
        self._engine, self._levels = engine, levels
        self._reader, self._voicer = TextReader(engine, request, lexicon), Voicer(engine)
        # The loudness of each voice in this text, before the gain.
        self._loudness: dict[tuple[str | None, str | None], float | None] = {}
        self._is_audible = False

    def feed(self, piece: str) -> Iterator[Speech]:
        """The speech of the sentences that this piece of the text makes certain."""
        return self._spoken(self._reader.feed(piece))

    def finish(self, piece: str = "") -> Iterator[Speech]:
        """The speech of what is left, once this last piece has ended the text."""
        return self.speech(self._reader.finish(piece))

    def utterances(self, text: str | Iterable[str]) -> Iterator[Utterance]:
        """The passages of a whole text, for `speech` or `lines`."""
        if not isinstance(text, str):
            return self._as_they_arrive(text)
        if len(text.lstrip()) > BLOCK_CHARACTERS:
            return self._reader.finish(text)
        # A short text is checked whole before any speech, so that a server can still refuse it with a status.
        listed = list(self._reader.finish(text))
        for later in filter(lambda utterance: utterance.passage.text, listed[1:]):
            deque(self._engine.reader.read(later.request), 0)
        return iter(listed)

    def speech(self, utterances: Iterable[Utterance]) -> Iterator[Speech]:
        """These passages end the text."""
        yield from self._spoken(utterances)
        yield from self._ending()
        if not self._is_audible:
            raise InputError("The voice gives only silence for this text. Give some words, or run `voxkiln verify`.")

    def lines(self, utterances: Iterable[Utterance]) -> Iterator[Line]:
        said = False
        for utterance in utterances:
            if utterance.passage.pause is not None:
                yield Line(f"[pause:{utterance.passage.pause:g}s]")
            for line in self._engine.reader.read(utterance.request) if utterance.passage.text else ():
                said = True
                yield line
        if not said:
            raise self._reader.nothing_to_speak()

    def unchecked_audio(self, text: str) -> Iterator[Audio]:
        """The model's own samples, with no gain, even if they are silent or not finite. Scores are taken on these."""
        for utterance in self.utterances(text):
            yield from (piece.samples for piece in self._voicer.speak(utterance))
        yield from (piece.samples for piece in self._ending())

    def _ending(self) -> Iterator[Speech]:
        if not self._voicer.has_spoken:
            raise self._reader.nothing_to_speak()
        return self._voicer.finish()

    def _as_they_arrive(self, pieces: Iterable[str]) -> Iterator[Utterance]:
        for piece in pieces:
            yield from self._reader.feed(piece)
        yield from self._reader.finish()

    def _spoken(self, utterances: Iterable[Utterance]) -> Iterator[Speech]:
        for utterance in utterances:
            for piece in self._voicer.speak(utterance):
                if not np.isfinite(piece.samples).all():
                    folder = self._engine.bundle.folder
                    raise ModelFault(f"{folder} gives samples that are not finite. Copy or build it again.")
                self._is_audible = self._is_audible or not fault_in(piece.samples)
                yield self._levelled(piece, utterance.request)

    def _levelled(self, piece: Speech, request: Request[Any]) -> Speech:
        if request.settings.loudness == "model":
            return piece
        if self._loudness.get(voice := (request.voice, request.language)) is None:
            # A voice that cannot be measured beforehand keeps the gain that its first audible piece needs.
            level = self._levels.of(request)
            self._loudness[voice] = loudness(piece.samples, piece.sample_rate) if level is None else level
        if (level := self._loudness[voice]) is None:
            return piece
        gain = min(request.settings.loudness - level, MOST_GAIN_DB)
        return replace(piece, samples=amplified(piece.samples, gain, piece.sample_rate))
