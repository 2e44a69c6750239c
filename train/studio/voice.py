"""The builds that the page offers, and speaking with the voice that they make."""

import shlex
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from voxkiln import runtime
from voxkiln.runtime.bundle.manifest import MANIFEST
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.text.kokoro.languages import languages_meant
from voxkiln.train.clone.options import RecordingKeys

LONGEST_TEXT_TO_SAY = 1000


@dataclass(frozen=True)
class Method:
    name: str
    words: tuple[str, ...]
    # The seconds of speech that it needs, as docs/new-voice.md gives them.
    seconds: int


METHODS = (
    Method("clone", ("clone", "npm_voices=true"), 20),
    Method("adapt", ("voice", "base=auto", "mode=adapt"), 180),
    Method("train", ("voice", "base=auto", "mode=train"), 600),
)


def methods_for(language: str | None) -> list[Method]:
    """Only Kokoro's languages can be cloned."""
    with suppress(InputError):
        languages_meant(language or "en")
        return list(METHODS)
    return [method for method in METHODS if method.name != "clone"]


def build_words(name: str, corpus: Path, keys: Mapping[str, str], out: Path, more: str) -> list[str]:
    """The words of the command. `keys` say how the corpus is read, and `more` is what the person typed besides."""
    method = next(method for method in METHODS if method.name == name)
    try:
        # A backslash stays as it is, for paths on Windows.
        extra = shlex.split(more.replace("\\", "\\\\"))
    except ValueError:
        raise InputError("A quotation mark in the extra keys is not closed.") from None
    for word in extra:
        key, is_assignment, _ = word.partition("=")
        if not is_assignment or key.startswith("-"):
            raise InputError(f"Expected key=value, not {word!r}. Quote a value that has spaces.")
        if key.lstrip("+") in ("data", "out"):
            raise InputError(f"The studio sets {key}= itself. To choose where voices go, start it with out=FOLDER.")
    if name == "clone":
        keys = {key: value for key, value in keys.items() if key.partition(".")[0] in RecordingKeys.model_fields}
    recipe, *fixed = method.words
    given = (f"{key}={value}" for key, value in keys.items())
    return ["build", recipe, f"data={corpus}", *given, *fixed, f"out={out / name}", *extra]


class Voice:
    """The voice that was built last, in a subfolder of `out`."""

    def __init__(self, out: Path, scratch: Path) -> None:
        self._out, self._file, self._lock = out, scratch / "spoken.wav", threading.Lock()
        self._speaker: runtime.Speaker | None = None
        self._loaded: tuple[Path, int] | None = None

    def newest(self) -> tuple[Path, int] | None:
        """The build's folder, and the time of its bundle."""
        built = []
        for folder in (self._out / method.name for method in METHODS):
            with suppress(OSError):
                built.append((folder, (folder / "bundle" / MANIFEST).stat().st_mtime_ns))
        return max(built, key=lambda build: build[1], default=None)

    def say(self, text: str) -> bytes:
        """A WAV file."""
        if len(text) > LONGEST_TEXT_TO_SAY:
            raise InputError(f"The studio speaks up to {LONGEST_TEXT_TO_SAY} characters at a time.")
        with self._lock:
            if (newest := self.newest()) is None:
                raise InputError("There is no voice yet. Build one first.")
            if self._speaker is None or newest != self._loaded:
                self._close()
                self._speaker, self._loaded = runtime.load(newest[0] / "bundle"), newest
            speech = self._speaker.speak(text)
            speech.save(self._file)
            return self._file.read_bytes()

    def close(self) -> None:
        """Let go of the bundle's files, which a build cannot replace on Windows while they are open."""
        with self._lock:
            self._close()

    def _close(self) -> None:
        if self._speaker:
            self._speaker.close()
        self._speaker = None
