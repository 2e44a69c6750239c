"""Whisper listens to the clips in the background, and what it heard is kept for the next time."""

import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter, ValidationError
from pydantic_core import PydanticSerializationError

from voxkiln.runtime import Speech
from voxkiln.runtime.audio.files import read_audio, seconds_in
from voxkiln.runtime.errors import InputError, first_line
from voxkiln.runtime.extras import require_extra
from voxkiln.runtime.options import parse
from voxkiln.runtime.storage import replacing
from voxkiln.runtime.text import espeak
from voxkiln.train.review.entries import Entry
from voxkiln.train.review.marking import disagreement
from voxkiln.train.review.saved_check import cache_file
from voxkiln.train.review.sounds import stamp_of
from voxkiln.train.studio.takes import LONGEST_TAKE_SECONDS

SAVED_EVERY = 25


class Hearing(NamedTuple):
    stamp: str
    # None if the recording cannot be read, or is too long to be a clip.
    heard: str | None
    # The text that it was compared with, and how the two disagree, if they do.
    text: str
    disagreement: str | None


class Task(NamedTuple):
    entry: Entry
    # A take is held to every word, since it costs little to record it again.
    is_take: bool


_SAVED = TypeAdapter(dict[str, Hearing])


class Listener:
    def __init__(self, folder: Path, model: str | None, language: str, next_task: Callable[[], Task | None]) -> None:
        self._model, self._language, self._next_task = model, language, next_task
        self._file = cache_file("heard", str(folder.resolve()), model, language)
        # By the recording's path.
        self.hearings: dict[str, Hearing] = {}
        with suppress(OSError, ValidationError):
            self.hearings = _SAVED.validate_json(self._file.read_bytes())
        # Why it does not listen, if it does not.
        self.obstacle = None if model else "whisper= is null"
        # This counts up with each new hearing.
        self.version = 0
        self._awake, self._closed = threading.Event(), False
        threading.Thread(target=self._run, daemon=True).start()

    def wake(self) -> None:
        """Look for clips to hear. Whisper is not loaded before the first call."""
        self._awake.set()

    def close(self) -> None:
        self._closed = True
        self.wake()
        self._save()

    def compare_again(self, task: Task) -> None:
        """Judge a new text by what was heard before, if the recording has been heard."""
        if (audio := task.entry.audio) and (earlier := self.hearings.get(audio)) and earlier.stamp == stamp_of(audio):
            self._note(task, earlier.stamp, earlier.heard)

    def _run(self) -> None:
        self._awake.wait()
        try:
            if not self.obstacle and not self._closed:
                self._listen(self._recogniser())
        except Exception as error:  # Whatever torch raises, the page has to stop waiting for Whisper.
            self.obstacle = first_line(error)

    def _recogniser(self) -> Callable[[Speech], str]:
        require_extra("eval", "Hearing the recordings")
        from voxkiln.eval.options import EvalOptions
        from voxkiln.eval.scorers.suite import Scorers

        scorers = Scorers(parse(EvalOptions, {"whisper": self._model}))
        if isinstance(whisper := scorers.recogniser_for(self._language), str):
            raise InputError(whisper)
        return lambda speech: scorers.heard(whisper, speech, self._language)

    def _listen(self, hear: Callable[[Speech], str]) -> None:
        saved = self.version
        while not self._closed:
            self._awake.clear()
            task = self._next_task()
            if self.version >= saved + (SAVED_EVERY if task else 1):
                saved = self.version
                self._save()
            if task is None:
                self._awake.wait()
                continue
            audio = task.entry.audio or ""
            stamp, earlier = stamp_of(audio), self.hearings.get(audio)
            if earlier and earlier.stamp == stamp:
                self._note(task, stamp, earlier.heard)
            else:
                speech = _speech_in(Path(audio))
                self._note(task, stamp, hear(speech) if speech else None)

    def _note(self, task: Task, stamp: str, heard: str | None) -> None:
        text, compare = task.entry.text, _differing_words if task.is_take else disagreement
        why = None if heard is None else compare(text, heard, self._language)
        self.hearings[task.entry.audio or ""] = Hearing(stamp, heard, text, why)
        self.version += 1

    def _save(self) -> None:
        # Nothing is lost if this fails: the clips are heard again.
        with suppress(OSError, PydanticSerializationError), replacing(self._file) as scratch:
            scratch.write_bytes(_SAVED.dump_json(dict(self.hearings)))


def _speech_in(audio: Path) -> Speech | None:
    with suppress(InputError, OSError):
        if seconds_in(audio) <= LONGEST_TAKE_SECONDS + 1:
            return Speech(*read_audio(audio))
    return None


def _differing_words(text: str, heard: str, language: str) -> str | None:
    """The stricter comparison of `segment`, which names single words that sound different."""
    from voxkiln.train.segmenting.comparing import Comparison
    from voxkiln.train.segmenting.script import Script

    voice = None
    with suppress(InputError):
        voice = espeak.voice_for(language)
    return Comparison(Script(), language, voice).doubt(text, heard, unsure=[])
