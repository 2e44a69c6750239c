"""Map a front end's symbols to the symbols that a voice was trained on, and never drop a sound without a notice."""

from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Annotated, Literal

from pydantic import Field

from voxkiln.runtime.audio.loudness import DEFAULT_LUFS
from voxkiln.runtime.console import note
from voxkiln.runtime.errors import InputError, Unspeakable, name_characters
from voxkiln.runtime.options import Options
from voxkiln.runtime.text.nearest import nearest


class TextSettings(Options):
    # False reads the text as it is: no Markdown, and no words for numbers and abbreviations.
    normalise: bool = True
    code_blocks: Literal["read", "skip"] = "read"
    paragraph_pause: float = Field(0.3, ge=0, le=10)
    # In LUFS. `model` leaves the speech as loud as the model makes it.
    loudness: Annotated[float, Field(ge=-40, le=-10)] | Literal["model"] = DEFAULT_LUFS
    # False lets a model that cannot give part of a sentence start with its first clause. Streams make that the default.
    whole_sentences: bool = True


class ReadingSettings(TextSettings):
    # What to do about a sound that the voice lacks, when the voice has no similar sound either.
    unknown_characters: Literal["refuse", "skip"] = "refuse"


class Inventory:
    def __init__(self, known: Collection[str], *, ipa: bool, modifiers: str = "") -> None:
        """`modifiers` are symbols with no sound of their own here, such as the digits in which eSpeak writes tones."""
        self._known, self._ipa, self._modifiers = frozenset(known), ipa, modifiers
        self._told: set[str] = set()

    def fitted(self, symbols: str, text: str, read: Callable[[str], str], settings: ReadingSettings) -> str:
        """`symbols` is what `read` made of `text`."""
        replacements = {symbol: self._replacement(symbol) for symbol in sorted(set(symbols) - self._known)}
        for symbol, replacement in replacements.items():
            if replacement is None and settings.unknown_characters == "refuse":
                raise Unspeakable(
                    f"This voice cannot say {_word_with(symbol, text, read)!r}: it was not trained on "
                    f"{name_characters([symbol])}, or on anything like it.\nRespell the word.",
                    command_line=" Or add unknown_characters=skip.",
                )
            if symbol not in self._told and (replacement is None or replacement.isalpha()):
                self._told.add(symbol)
                outcome = f"it says {replacement}" if replacement else "that is left out"
                note(f"  this voice was not trained on {symbol}, so {outcome}")
        return symbols.translate({ord(symbol): replacement for symbol, replacement in replacements.items()})

    def _replacement(self, symbol: str) -> str | None:
        return "" if symbol in self._modifiers else nearest(symbol, self._known, ipa=self._ipa)


def _word_with(symbol: str, text: str, read: Callable[[str], str]) -> str:
    for word in dict.fromkeys(text.split()):
        with suppress(InputError):
            if symbol in read(word):
                # A script without spaces has words as long as its sentences.
                start = max(0, word.find(symbol) - 20) if len(word) > 40 else 0
                return word[start : start + 40].strip('.,;:!?"')
    return text[:40]
