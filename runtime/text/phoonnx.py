"""phoonnx's phonemizers, through the `phoonnx` extra. The symbols are those that phoonnx itself feeds a voice."""

import os
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from functools import cache
from importlib import metadata, util
from pathlib import Path
from typing import Any

from voxkiln.runtime.errors import InputError, SetupError, VoxkilnError, first_line, unknown
from voxkiln.runtime.storage import sha256
from voxkiln.runtime.text.front_end import Phonemizer

INSTALL = "pip install 'voxkiln[phoonnx]'"
MODEL_FILE = "VOXKILN_PHONEMIZER_MODEL"
# These phonemizers load a model file, and some unpickle it. So only the user may name that file, never a voice.
READS_A_FILE = ("byt5", "charsiu", "deepphonemizer", "phonetisaurus", "vosk")
_WORD = re.compile(r"[\w-]+")
_LOCK = threading.RLock()


def installed() -> bool:
    # The releases before scriptconv have another interface.
    return all(util.find_spec(name) for name in ("phoonnx", "scriptconv"))


@contextmanager
def calling(action: str) -> Iterator[None]:
    """Wraps a call to phoonnx: takes a lock, keeps its log off standard output, and turns its errors into ours."""
    if not installed():
        raise SetupError(f"To {action}, voxkiln needs phoonnx: {INSTALL}")
    with _LOCK, redirect_stdout(sys.stderr):
        try:
            yield
        except VoxkilnError:
            raise
        except Exception as error:  # Each of its back ends has its own errors.
            raise InputError(f"phoonnx could not {action} ({first_line(error)}).") from error


def model_for(kind: str, variant: str | None) -> str | None:
    """What phoonnx may be given as a phonemizer's model: the user's file, or a plain word from the voice."""
    if kind not in READS_A_FILE:
        return variant if variant and _WORD.fullmatch(variant) and not Path(variant).exists() else None
    file = os.environ.get(MODEL_FILE)
    if not (file and Path(file).is_file()) and (file or kind != "vosk"):
        raise SetupError(f"The phonemizer {kind} needs its model: download it, and set {MODEL_FILE}=FILE.")
    return file


class Phoonnx(Phonemizer):
    """`spec` is NAME, NAME:ALPHABET or NAME:ALPHABET:VARIANT."""

    def __init__(self, spec: str, language: str) -> None:
        super().__init__(language)
        self.phoneme_type, alphabet, variant = [*spec.split(":", 2), "", ""][:3]
        self.variant = variant or None
        self._model = model_for(self.phoneme_type, self.variant)
        with calling(f"use the phonemizer {spec}"):
            from phoonnx.config import Alphabet, PhonemeType, get_phonemizer
            from phoonnx.util import normalize_lang

            if alphabet and alphabet not in list(Alphabet):
                raise unknown("alphabet", alphabet, [known.value for known in Alphabet])
            self._code = normalize_lang(language)
            if _knows(self.phoneme_type, self._code) is False:
                raise InputError(f"The phonemizer {self.phoneme_type} does not know {language!r}.", field="language")
            try:
                self._theirs = get_phonemizer(PhonemeType(self.phoneme_type), Alphabet(alphabet or "ipa"), self._model)
            except ValueError as error:
                cure = f" Name one, as in phonemizer={self.phoneme_type}:ALPHABET." if "alphabets" in str(error) else ""
                raise InputError(f"phonemizer={spec}: {first_line(error)}.{cure}") from error
            # Most phonemizers import their package on first use. Fail here, once, and not on every row of a corpus.
            with suppress(ValueError, LookupError):
                self._theirs.phonemize("a", self._code)
            self.alphabet = Alphabet(self._theirs.alphabet).value
        self.gives_letters, self.decomposes = self.phoneme_type in ("graphemes", "unicode"), False

    @property
    def version(self) -> str:
        parts = [f"{name} {metadata.version(name)}" for name in ("phoonnx", "scriptconv")]
        parts += _backing_libraries(self.phoneme_type)
        if self._model and self.phoneme_type in READS_A_FILE:
            parts.append(f"model {sha256(Path(self._model))[:12]}")
        return f"{self.phoneme_type} ({', '.join(parts)})"

    def sentences(self, text: str) -> list[str]:
        with calling(f"read {text[:40]!r} with {self.phoneme_type}"):
            chunks = ["".join(chunk) for chunk in self._theirs.phonemize(text, self._code)]
        return [" ".join(chunk.split()) for chunk in chunks if chunk.strip()]


@cache
def names() -> list[str]:
    """The names of phoonnx's phonemizers. The list is empty if phoonnx is not installed."""
    if not installed():
        return []
    with calling("list its phonemizers"):
        from scriptconv.phonemizers.enums import Phonemizer as Kind

        return [kind.value for kind in Kind]


def names_for(language: str) -> list[str]:
    """The names of phoonnx's phonemizers that declare support for the language."""
    if not installed():
        return []
    with calling("list its phonemizers"):
        return [name for name in names() if name != "espeak" and _knows(name, language)]


def _knows(name: str, language: str) -> bool | None:
    """Whether the phonemizer supports the language. None if it does not say, or if its package is not installed."""
    from scriptconv.phonemizers.registry import get_phonemizer_class

    try:
        kind: Any = get_phonemizer_class(name)
        kind.get_lang(language)
    except (ImportError, AttributeError, TypeError):
        return None
    except ValueError:
        return False
    return True


def _backing_libraries(name: str) -> list[str]:
    from packaging.requirements import Requirement
    from scriptconv.phonemizers.registry import PHONEMIZER_REGISTRY

    extra, found = PHONEMIZER_REGISTRY[name][2], []
    for needed in map(Requirement, metadata.requires("scriptconv") or []):
        if extra and needed.name != "scriptconv" and needed.marker and needed.marker.evaluate({"extra": extra}):
            with suppress(metadata.PackageNotFoundError):
                found.append(f"{needed.name} {metadata.version(needed.name)}")
    return found
