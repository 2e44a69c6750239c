"""`say --batch --check`: Whisper listens to each file."""

from dataclasses import dataclass
from pathlib import Path

from voxkiln.eval.options import EvalOptions
from voxkiln.eval.scorers.suite import Scorers
from voxkiln.eval.text.accuracy import character_errors
from voxkiln.runtime import Speech
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.options import parse


@dataclass(frozen=True, order=True)
class Hearing:
    # In characters, so that "voice mail" for "voicemail" is no error.
    errors: int
    words: str


class Listener:
    def __init__(self, whisper: str | Path | None, language: str) -> None:
        self._scorers, self._language = Scorers(parse(EvalOptions, {"whisper": whisper} if whisper else {})), language
        if isinstance(recogniser := self._scorers.recogniser_for(language), str):
            raise InputError(f"--check cannot listen to {language}: {recogniser}")
        self._whisper = recogniser

    def hear(self, speech: Speech, spellings: list[str]) -> Hearing:
        """The speech is right if it is heard as any of these spellings of its text."""
        words = self._scorers.heard(self._whisper, speech, self._language)
        return Hearing(min(character_errors(text, words, self._language).edits for text in spellings), words.strip())
