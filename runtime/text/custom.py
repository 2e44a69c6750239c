"""A user's own phonemizer class.

Importing a name runs code, and names also arrive in strangers' voices and manifests. So a class is loaded only if the
environment lists it or an installed package registers it. No file can grant that.
"""

import inspect
import os
import pkgutil
import threading
from importlib import metadata
from pathlib import Path
from typing import Any

from voxkiln.runtime.errors import InputError, SetupError, first_line
from voxkiln.runtime.storage import sha256
from voxkiln.runtime.text.front_end import Phonemizer

ALLOWED = "VOXKILN_PHONEMIZERS"
ENTRY_POINTS = "voxkiln.phonemizers"


def _is_allowed(target: str) -> bool:
    listed = os.environ.get(ALLOWED, "").replace(",", " ").split()
    registered = [entry.value for entry in metadata.entry_points(group=ENTRY_POINTS)]
    return target in (name.replace(":", ".") for name in (*listed, *registered))


class Custom(Phonemizer):
    """Wraps any class that takes the language and has `sentences(text)`."""

    def __init__(self, target: str, language: str) -> None:
        super().__init__(language)
        if not all(part.isidentifier() for part in target.split(".")):
            raise InputError(f"phonemizer={target!r} is not a class name such as my_package.MyPhonemizer.")
        if not _is_allowed(target):
            raise SetupError(
                f"The phonemizer {target} is Python code, which voxkiln does not run unasked.\n"
                f"If you know and trust that class, set {ALLOWED}={target}"
            )
        self._target, self._lock = target, threading.Lock()
        try:
            kind: Any = pkgutil.resolve_name(target)
            if not (isinstance(kind, type) and callable(getattr(kind, "sentences", None))):
                raise TypeError("it is not a class with a method sentences(text)")
            self._own: Any = kind(language)
            self._version = getattr(self._own, "version", None) or sha256(Path(inspect.getfile(kind)))[:12]
        except Exception as error:  # The user's code may raise anything.
            cure = " Install its package, or add its folder to PYTHONPATH." if isinstance(error, ImportError) else ""
            raise SetupError(f"The phonemizer {target} cannot be loaded ({first_line(error)}).{cure}") from error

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
