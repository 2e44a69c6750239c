"""Speak one text's passages at their pace and with their pauses, and keep the time of every word."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from voxkiln.runtime.audio.samples import Audio, silence
from voxkiln.runtime.audio.speech import Speech
from voxkiln.runtime.audio.stretching import sped_up
from voxkiln.runtime.engines import Engine, Request
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.speaking.reading import Utterance
from voxkiln.runtime.text.splitting import SENTENCE_END
from voxkiln.runtime.words import TimedSymbols, Timing
from voxkiln.runtime.words.timeline import Timeline
from voxkiln.runtime.words.tokens import tokens_of

# Times are given to the millisecond.
_DIGITS = 3
_ENDS_A_SENTENCE = re.compile(rf"(?:{SENTENCE_END.pattern})$")


class Voicer:
    def __init__(self, engine: Engine[Any]) -> None:
        self._engine, self._rate = engine, engine.bundle.manifest.sample_rate
        self.has_spoken = False
        self._samples = 0
        # The seconds of silence that the text has asked for before its next words.
        self._owed: float | None = None
        self._after_sentence = False
        # Whether the engine has given any durations.
        self._is_timed = False
        # The marks after a passage's last word, which go with the next piece.
        self._trailing: list[Callable[[], Timing]] = []

    def speak(self, utterance: Utterance) -> Iterator[Speech]:
        engine, passage, request = self._engine, utterance.passage, utterance.request
        if passage.pause is not None:
            self._owed = (self._owed or 0) + passage.pause
        segment, read_alone = partial(engine.reader.segmented, request=request), partial(self._read_alone, request)
        timeline = Timeline(
            passage, partial(tokens_of, passage.words, utterance.typed, segment, read_alone), read_alone
        )
        if passage.text:
            gap, (speed, factor) = self._gap_before(utterance), engine.pace(request.speed)
            made = self._timed(engine.stream(replace(request, speed=speed)), timeline, self._samples + len(gap), factor)
            for index, audio in enumerate(made if factor == 1 else sped_up(made, factor, self._rate)):
                self.has_spoken, self._owed = True, None
                self._after_sentence = bool(_ENDS_A_SENTENCE.search(f"{passage.text[-10:]} "))
                yield self._piece(audio if index else np.concatenate([gap, audio]), timeline)
        if passage.marks:
            time = round(self._samples / self._rate + (self._owed or 0), _DIGITS)
            self._trailing.append(partial(timeline.left_over, time))

    def finish(self) -> Iterator[Speech]:
        """A pause that ends the text. If marks end it and no pause does, this piece has those and no samples."""
        if self._owed or (self._is_timed and any(find().marks for find in self._trailing)):
            yield self._piece(silence(self._owed or 0, self._rate), None)

    def _gap_before(self, utterance: Utterance) -> Audio:
        request = utterance.request
        if self._owed is not None or not self.has_spoken:
            return silence(self._owed or 0, self._rate)
        if not utterance.passage.continues:
            return silence(request.settings.paragraph_pause / request.speed, self._rate)
        speed, factor = self._engine.pace(request.speed)
        seconds = self._engine.sentence_pause(replace(request, speed=speed)) / factor
        return silence(seconds if self._after_sentence else 0, self._rate)

    def _timed(
        self, made: Iterable[Audio | TimedSymbols], timeline: Timeline, start: int, factor: float
    ) -> Iterator[Audio]:
        """Pass the audio on, and put the symbols on the timeline at the times that they have once it is sped up."""
        samples = 0
        for item in made:
            if isinstance(item, TimedSymbols):
                self._is_timed = True
                seconds = (start + (samples + item.edges) / factor) / self._rate
                timeline.add(item.symbols, seconds.round(_DIGITS).tolist())
            else:
                samples += len(item)
                yield item

    def _piece(self, audio: Audio, timeline: Timeline | None) -> Speech:
        start, self._samples = self._samples, self._samples + len(audio)
        finders, self._trailing = self._trailing, []
        if timeline:
            finders.append(partial(timeline.between, *(round(n / self._rate, _DIGITS) for n in (start, self._samples))))
        return Speech(
            audio, self._rate, (lambda: Timing.joined(find() for find in finders)) if self._is_timed else None
        )

    def _read_alone(self, request: Request[Any], words: str) -> str:
        """Out of its context a word may be refused. Its letters then stand in, which is enough to place it."""
        with suppress(InputError):
            return " ".join(line.phonemes or "" for line in self._engine.reader.read(replace(request, text=words)))
        return words
