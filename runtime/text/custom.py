"""A user's own phonemizer class."""

import inspect
import pkgutil
import threading
from pathlib import Path
from typing import Any

from voxkiln.runtime.consent import loading
from voxkiln.runtime.errors import InputError, first_line
from voxkiln.runtime.storage import sha256
from voxkiln.runtime.text.front_end import Phonemizer


class Custom(Phonemizer):
    """Wraps any class that takes the language and has `sentences(text)`."""

    def __init__(self, target: str, language: str) -> None:
        super().__init__(language)
        self._target, self._lock = target, threading.Lock()
        with loading("phonemizer", target):
            kind: Any = pkgutil.resolve_name(target)
            if not (isinstance(kind, type) and callable(getattr(kind, "sentences", None))):
                raise TypeError("it is not a class with a method sentences(text)")
            self._own: Any = kind(language)
            self._version = getattr(self._own, "version", None) or sha256(Path(inspect.getfile(kind)))[:12]

    @property
    def version(self) -> str:
        return f"{self._target} {self._version}"

    def sentences(self, text: str) -> list[str]:
        try:
            with self._lock:
                found = self._own.sentences(text)
        except Exception as error:
            raise InputError(f"{self._target} failed on {text[:40]!r} ({first_line(error)}).") from error
        if not isinstance(found, list) or not all(isinstance(sentence, str) for sentence in found):
            raise InputError(f"{self._target}.sentences must return a list of strings, one per sentence.")
        return [" ".join(sentence.split()) for sentence in found if sentence.strip()]
